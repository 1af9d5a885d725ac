//! The Rust half: drawing.

use crate::image::{HEIGHT, Image, WIDTH};

const CENTRE: (f64, f64) = (-0.745, 0.186);
const MOST_STEPS: u8 = 30;

/// The view around [`CENTRE`], `3 * scale` wide.
#[inline(never)]
pub fn render(scale: f64) -> Image {
    let step = 3.0 * scale / WIDTH as f64;
    let left = CENTRE.0 - step * (WIDTH / 2) as f64;
    let top = CENTRE.1 - step * (HEIGHT / 2) as f64;
    let mut image = Image::black();
    for (index, row) in image.rows_mut().enumerate() {
        draw_row(row, left, top + step * index as f64, step);
    }
    image
}

#[inline(never)]
fn draw_row(row: &mut [u8], left: f64, y: f64, step: f64) {
    for (index, pixel) in row.iter_mut().enumerate() {
        let x = left + step * index as f64;
        let (mut real, mut imaginary, mut steps) = (x, y, 0);
        while steps < MOST_STEPS && real * real + imaginary * imaginary < 4.0 {
            (real, imaginary) =
                (real * real - imaginary * imaginary + x, 2.0 * real * imaginary + y);
            steps += 1;
        }
        *pixel = steps * (u8::MAX / MOST_STEPS);
    }
}
