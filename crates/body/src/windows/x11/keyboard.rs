//! Typing any character with XTEST, whatever the keyboard's layout.

use std::time::Duration;

use x11rb::connection::Connection;
use x11rb::protocol::xkb::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{
    ConnectionExt as _, GrabMode, GrabStatus, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, ModMask,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::wrapper::ConnectionExt as _;
use x11rb::{CURRENT_TIME, NO_SYMBOL, NONE};

use super::X11;
use crate::BodyError;
use crate::wait::{pause, until};

const KEY_TIME: Duration = Duration::from_millis(4);
/// An application looks up what a key means only when it gets to it, so a borrowed key keeps its meaning a while.
const READING_TIME: Duration = Duration::from_millis(500);
const RELEASE_TIME: Duration = Duration::from_secs(2);
const SHIFT: u32 = 0xffe1;

struct Keyboard<'a> {
    display: &'a X11<'a>,
    /// Each key, and its symbols without and with Shift.
    layout: Vec<(u8, [u32; 2])>,
    /// Keys that mean nothing, and can be lent a symbol that the layout lacks.
    spare: Vec<u8>,
    borrowed: Vec<(u8, u32)>,
    /// Keys whose lent symbol has been read.
    reusable: Vec<u8>,
}

pub fn type_text(
    display: &X11,
    text: &[char],
    may_send: &mut dyn FnMut(usize) -> Result<(), BodyError>,
) -> Result<(), BodyError> {
    let mut keyboard = Keyboard::new(display)?;
    for (index, character) in text.iter().enumerate() {
        let is_first_layout = keyboard.wait_for_no_modifier()?;
        let keys = keyboard.keys_for(symbol_of(*character), is_first_layout)?;
        may_send(index)?;
        keyboard.strike(&keys)?;
        std::thread::sleep(KEY_TIME);
    }
    // All has been typed, so a stop only cuts the wait short.
    let _ = keyboard.let_read();
    Ok(())
}

impl<'a> Keyboard<'a> {
    fn new(display: &'a X11<'a>) -> Result<Self, BodyError> {
        let connection = &display.connection;
        // Whoever has grabbed the keyboard, such as a lock screen, gets the keys wherever the focus is.
        let is_free = until(RELEASE_TIME, display.halt, || {
            let grab = connection.grab_keyboard(
                false,
                display.root,
                CURRENT_TIME,
                GrabMode::ASYNC,
                GrabMode::ASYNC,
            )?;
            connection.ungrab_keyboard(CURRENT_TIME)?;
            Ok((grab.reply()?.status == GrabStatus::SUCCESS).then_some(()))
        })?;
        is_free.ok_or_else(|| {
            BodyError::failed("a menu or a lock screen holds the keyboard", "close it, and ask again")
        })?;
        connection.xkb_use_extension(1, 0)?.reply()?;
        let (first, last) = (connection.setup().min_keycode, connection.setup().max_keycode);
        let mapping = connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let keys =
            (first..=last).zip(mapping.keysyms.chunks(usize::from(mapping.keysyms_per_keycode).max(1)));
        let (spare, used): (Vec<_>, Vec<_>) =
            keys.partition(|(_, all)| all.iter().all(|it| *it == NO_SYMBOL));
        let levels = |(key, all): (u8, &[u32])| (key, [all[0], all.get(1).copied().unwrap_or(NO_SYMBOL)]);
        Ok(Self {
            display,
            layout: used.into_iter().map(levels).collect(),
            // Some toolkits take the lowest code for no key at all.
            spare: spare.into_iter().map(|(key, _)| key).filter(|key| *key != first).collect(),
            borrowed: Vec::new(),
            reusable: Vec::new(),
        })
    }

    /// Returns whether the first layout is in use. A modifier would turn a letter into a shortcut.
    fn wait_for_no_modifier(&self) -> Result<bool, BodyError> {
        let number_lock = u16::from(ModMask::M2);
        let group = until(RELEASE_TIME, self.display.halt, || {
            let state = self.display.connection.xkb_get_state(xkb::ID::USE_CORE_KBD.into())?.reply()?;
            Ok((u16::from(state.mods) & !number_lock == 0).then_some(state.group))
        })?;
        group.map(|group| group == xkb::Group::M1).ok_or_else(|| {
            BodyError::failed("typing ended early: a modifier key is held, or Caps Lock is on", "release it")
        })
    }

    /// Returns the keys to hold together for a symbol.
    fn keys_for(&mut self, symbol: u32, is_first_layout: bool) -> Result<Vec<u8>, BodyError> {
        let key_of = |symbol, level: usize| {
            self.layout
                .iter()
                .find(|(_, levels)| is_first_layout && levels[level] == symbol)
                .map(|(key, _)| *key)
        };
        let lent = self.borrowed.iter().find(|(_, lent)| *lent == symbol).map(|(key, _)| *key);
        if let Some(key) = key_of(symbol, 0).or(lent) {
            return Ok(vec![key]);
        } else if let Some((shift, key)) = key_of(SHIFT, 0).zip(key_of(symbol, 1)) {
            return Ok(vec![shift, key]);
        }
        if self.spare.is_empty() && self.reusable.is_empty() {
            self.let_read()?;
            self.reusable.extend(self.borrowed.drain(..).map(|(key, _)| key));
        }
        let key = self.spare.pop().or_else(|| self.reusable.pop()).ok_or_else(|| {
            BodyError::failed(
                "the keyboard has no free key for a character that its layout lacks",
                "leave it out",
            )
        })?;
        self.borrowed.push((key, symbol));
        self.display.connection.change_keyboard_mapping(1, key, 2, &[symbol; 2])?.check()?;
        Ok(vec![key])
    }

    /// Presses and releases leave in one write, so that not even a crash leaves a key held.
    fn strike(&self, keys: &[u8]) -> Result<(), BodyError> {
        let presses = keys.iter().map(|key| (KEY_PRESS_EVENT, key));
        for (event, key) in presses.chain(keys.iter().rev().map(|key| (KEY_RELEASE_EVENT, key))) {
            self.display.connection.xtest_fake_input(event, *key, CURRENT_TIME, NONE, 0, 0, 0)?;
        }
        Ok(self.display.connection.sync()?)
    }

    fn let_read(&self) -> Result<(), BodyError> {
        if self.borrowed.is_empty() { Ok(()) } else { pause(READING_TIME, self.display.halt) }
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        for key in self.borrowed.iter().map(|(key, _)| key).chain(&self.reusable) {
            let _ = self.display.connection.change_keyboard_mapping(1, *key, 2, &[NO_SYMBOL; 2]);
        }
        let _ = self.display.connection.sync();
    }
}

fn symbol_of(character: char) -> u32 {
    match character {
        '\n' => 0xff0d,
        '\t' => 0xff09,
        ..='\u{ff}' => character.into(),
        _ => 0x0100_0000 | u32::from(character),
    }
}
