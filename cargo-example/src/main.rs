//! Zooms into the Mandelbrot set, and traces the edges of each frame. Usage: `app [FRAMES]`.

mod fractal;
mod image;

use std::process::ExitCode;

use image::Image;

fn main() -> ExitCode {
    let Ok(frames) = std::env::args().nth(1).map_or(Ok(30), |word| word.parse::<i32>()) else {
        eprintln!("usage: app [FRAMES]");
        return ExitCode::from(2);
    };
    let mut digest = 0;
    for frame in 0..frames {
        digest ^= trace(&fractal::render(0.95_f64.powi(frame))).checksum();
    }
    println!("{frames} frames, checksum {digest:08x}");
    ExitCode::SUCCESS
}

#[inline(never)]
fn trace(frame: &Image) -> Image {
    frame.denoised().edges()
}
