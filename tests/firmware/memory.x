/* QEMU's MPS2 board with the AN386 image. Put your own chip's map here. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  RAM : ORIGIN = 0x20000000, LENGTH = 64K
}
