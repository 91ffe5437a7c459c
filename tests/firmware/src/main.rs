//! Firmware that uses quartile-core. `work.rs` is the part that knows nothing of the board.

#![no_std]
#![no_main]

mod work;

use quartile_core::TensorInfo;
use quartile_core::fp8::{F8F143, Log2Scale};
use quartile_core::wire::{Buffers, Json, TileList};
use semihosting::process::exit;
use {cortex_m as _, defmt_semihosting as _};

#[cortex_m_rt::entry]
fn main() -> ! {
    defmt::info!(
        "{} and {}",
        TensorInfo::parse("FLOAT16", "(5,5)"),
        F8F143::MAX
    );
    defmt::info!(
        "errors: {} and {}",
        Log2Scale::new(40),
        TileList::read_json(b"[1.5]", Buffers::default())
    );

    let mut text = [0; 1024];
    match work::run(&mut text) {
        Ok(results) => {
            defmt::println!("results: {}", defmt::Debug2Format(&results));
            defmt::println!("equation: {=str}", results.equation);
            exit(0)
        }
        Err(error) => {
            defmt::error!("{}", defmt::Debug2Format(&error));
            exit(1)
        }
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    exit(1)
}
