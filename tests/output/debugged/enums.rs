//! The test stops in `stop`, and prints what its caller has.
#![no_std]
#![no_main]

enum Shape {
    Dot,
    Line(i16),
    Box { wide: u8, high: u8 },
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn stop() {}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let dot = Shape::Dot;
    let line = Shape::Line(-4);
    let chest = Shape::Box { wide: 2, high: 3 };
    let some = Some(&7u32);
    let none: Option<char> = None;
    let pair = (1.5f64, "text");
    let nothing = ();
    stop();
    0
}
