//! Reading pixels from the display.

use std::io::Write;

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt as _, ImageFormat, ImageOrder};

use super::{X11, unless_gone};
use crate::wait::go_on;
use crate::windows::Geometry;
use crate::{BodyError, Screenshot};

const MAX_PIXELS: u64 = 128 << 20;
/// A stop is looked for between strips of this many rows.
const STRIP_ROWS: usize = 16;

pub fn take(display: &X11, window: Option<u32>, hidden: &[u32]) -> Result<Screenshot, BodyError> {
    let source = window.unwrap_or(display.root);
    let whole = display.inside(source)?;
    let area = overlap(whole, display.inside(display.root)?)
        .ok_or_else(|| BodyError::failed("the window lies outside the screen", "move it back first"))?;
    if u64::from(area.width) * u64::from(area.height) > MAX_PIXELS {
        return Err(BodyError::failed("the screen is too large to picture", "choose one window"));
    }
    // A window that lies beneath the pictured one cannot show in it.
    let stack = display.numbers(display.root, display.atoms._NET_CLIENT_LIST_STACKING)?;
    let beneath = &stack[..stack.iter().position(|id| *id == source).unwrap_or_default()];
    let mut masks = Vec::new();
    for id in hidden.iter().filter(|id| !beneath.contains(id)) {
        masks.extend(unless_gone(display.inside(*id))?.and_then(|it| overlap(it, area)));
    }

    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, area.width, area.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().map_err(unwritten)?;
    let mut rows = writer.stream_writer().map_err(unwritten)?;
    let bottom = area.y + area.height.cast_signed();
    for top in (area.y..bottom).step_by(STRIP_ROWS) {
        go_on(display.halt)?;
        let (x, y) = ((area.x - whole.x) as i16, (top - whole.y) as i16);
        let (width, height) = (area.width as u16, (bottom - top).min(STRIP_ROWS as i32) as u16);
        let strip =
            display.connection.get_image(ImageFormat::Z_PIXMAP, source, x, y, width, height, u32::MAX)?;
        let strip = strip.reply()?;
        let is_usual = matches!(strip.depth, 24 | 32)
            && strip.data.len() == usize::from(width) * usize::from(height) * 4
            && display.connection.setup().image_byte_order == ImageOrder::LSB_FIRST;
        if !is_usual {
            return Err(BodyError::unavailable(
                "the display's pixel format is not known",
                "use 24-bit colour",
            ));
        }
        for (y, pixels) in (top..).zip(strip.data.chunks(usize::from(width) * 4)) {
            let mut row = vec![0; usize::from(width) * 3];
            for (to, from) in row.as_chunks_mut().0.iter_mut().zip(pixels.as_chunks::<4>().0) {
                *to = [from[2], from[1], from[0]];
            }
            for mask in masks.iter().filter_map(|mask| overlap(*mask, Geometry { y, height: 1, ..area })) {
                row[(mask.x - area.x) as usize * 3..][..mask.width as usize * 3].fill(0);
            }
            rows.write_all(&row).map_err(unwritten)?;
        }
    }
    rows.finish().map_err(unwritten)?;
    writer.finish().map_err(unwritten)?;
    Ok(Screenshot { width: area.width, height: area.height, png })
}

fn overlap(a: Geometry, b: Geometry) -> Option<Geometry> {
    let (x, y) = (a.x.max(b.x), a.y.max(b.y));
    let right = (a.x + a.width.cast_signed()).min(b.x + b.width.cast_signed());
    let bottom = (a.y + a.height.cast_signed()).min(b.y + b.height.cast_signed());
    (x < right && y < bottom).then(|| Geometry { x, y, width: right.abs_diff(x), height: bottom.abs_diff(y) })
}

fn unwritten(error: impl std::fmt::Display) -> BodyError {
    BodyError::failed(format!("cannot encode the picture: {error}"), "try again")
}
