//! A picture of a window, the screen or a page.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Screenshot {
    pub width: u32,
    pub height: u32,
    /// A whole PNG file.
    #[serde(skip)]
    pub png: Vec<u8>,
}

impl Screenshot {
    pub(crate) fn from_png(png: Vec<u8>) -> Option<Self> {
        let (width, height) = png::Decoder::new(std::io::Cursor::new(&png)).read_header_info().ok()?.size();
        Some(Self { width, height, png })
    }
}

impl std::fmt::Debug for Screenshot {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Screenshot({} x {}, {} bytes)", self.width, self.height, self.png.len())
    }
}
