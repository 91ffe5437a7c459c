//! The least that a Linux process needs, around [`checks`].

#![no_std]
#![no_main]

mod checks;

use core::arch::asm;
use core::fmt::{self, Write};

const WRITE: usize = 64;
const EXIT: usize = 93;

fn system_call(number: usize, [first, second, third]: [usize; 3]) {
    // SAFETY: the only calls are `exit`, and `write` of a live slice. Neither changes this program's memory.
    unsafe {
        asm!("svc 0", in("x8") number, inout("x0") first => _, in("x1") second, in("x2") third)
    };
}

struct Stdout;

impl Write for Stdout {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        system_call(WRITE, [1, text.as_ptr().expose_provenance(), text.len()]);
        Ok(())
    }
}

fn exit(status: usize) -> ! {
    loop {
        system_call(EXIT, [status, 0, 0]);
    }
}

#[panic_handler]
fn fail(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Stdout, "{info}");
    exit(1)
}

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    let backend = quartile_core::fp8::Backend::fastest();
    checks::all(backend);
    exit(writeln!(Stdout, "{backend} agrees").is_err().into())
}
