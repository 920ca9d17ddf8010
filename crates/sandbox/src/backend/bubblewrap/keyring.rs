//! A seccomp filter that closes the kernel's keyrings, which hold logins and belong to no namespace.

use std::io::{self, Write};
use std::os::fd::OwnedFd;

/// For each of the kernel's names of an architecture: its calls `add_key`, `request_key` and `keyctl`.
const CALLS: [(u32, [u32; 3]); 5] = [
    (0xc000_003e, [248, 249, 250]), // x86-64
    (0x4000_0003, [286, 287, 288]), // x86
    (0xc000_00b7, [217, 218, 219]), // Arm, 64 bits
    (0x4000_0028, [309, 310, 311]), // Arm, 32 bits
    (0xc000_00f3, [217, 218, 219]), // RISC-V
];
const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP_IF_EQUAL: u16 = 0x15;
const RETURN: u16 = 0x06;
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
/// x86-64 takes each call a second time with this bit set.
const X32: u32 = 0x4000_0000;
const ALLOW: u32 = 0x7fff_0000;
const NO_SUCH_CALL: u32 = 0x0005_0000 | 38;

/// Returns a pipe that holds the filter's program.
pub fn filter() -> io::Result<OwnedFd> {
    let of_architecture = |(architecture, [one, two, three]): (u32, [u32; 3])| {
        [
            (JUMP_IF_EQUAL, 0, 7, architecture),
            (LOAD, 0, 0, NUMBER),
            (AND, 0, 0, !X32),
            (JUMP_IF_EQUAL, 3, 0, one),
            (JUMP_IF_EQUAL, 2, 0, two),
            (JUMP_IF_EQUAL, 1, 0, three),
            (RETURN, 0, 0, ALLOW),
            (RETURN, 0, 0, NO_SUCH_CALL),
        ]
    };
    let program = [(LOAD, 0, 0, ARCHITECTURE)]
        .into_iter()
        .chain(CALLS.into_iter().flat_map(of_architecture))
        .chain([(RETURN, 0, 0, ALLOW)]);
    let encode = |(code, yes, no, value): (u16, u8, u8, u32)| {
        [&code.to_ne_bytes()[..], &[yes, no], &value.to_ne_bytes()].concat()
    };
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(&program.flat_map(encode).collect::<Vec<_>>())?;
    Ok(reader.into())
}
