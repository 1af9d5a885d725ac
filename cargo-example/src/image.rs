//! A grey image, and the safe face of the C filters.

pub const WIDTH: usize = 640;
pub const HEIGHT: usize = 480;

unsafe extern "C" {
    fn denoise(input: *const u8, output: *mut u8, width: usize, height: usize);
    fn find_edges(input: *const u8, output: *mut u8, width: usize, height: usize);
    fn checksum(pixels: *const u8, width: usize, height: usize) -> u32;
}

/// Always `WIDTH * HEIGHT` pixels, row after row.
pub struct Image(Vec<u8>);

impl Image {
    pub fn black() -> Self {
        Self(vec![0; WIDTH * HEIGHT])
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.0.chunks_mut(WIDTH)
    }

    pub fn denoised(&self) -> Self {
        let mut output = Self::black();
        // SAFETY: both images have the size that is passed.
        unsafe { denoise(self.0.as_ptr(), output.0.as_mut_ptr(), WIDTH, HEIGHT) };
        output
    }

    pub fn edges(&self) -> Self {
        let mut output = Self::black();
        // SAFETY: both images have the size that is passed.
        unsafe { find_edges(self.0.as_ptr(), output.0.as_mut_ptr(), WIDTH, HEIGHT) };
        output
    }

    pub fn checksum(&self) -> u32 {
        // SAFETY: the image has the size that is passed.
        unsafe { checksum(self.0.as_ptr(), WIDTH, HEIGHT) }
    }
}
