//! What kind of document some bytes are. The name does not count, since the approval is for the bytes.

pub const GCODE: &str = "text/x.gcode";
const SIGNATURES: [(&[u8], &str); 6] = [
    (b"%PDF-", "application/pdf"),
    (b"%!", "application/postscript"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"RaS2", "image/pwg-raster"),
    (b"UNIRAST\0", "image/urf"),
];

/// Returns the media type of a document for paper.
pub fn of_document(bytes: &[u8]) -> Option<&'static str> {
    let signed = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature));
    signed.map(|(_, kind)| *kind).or_else(|| is_text(bytes).then_some("text/plain"))
}

/// Returns whether the bytes are text of which most lines, comments aside, are commands for a machine.
pub fn is_gcode(bytes: &[u8]) -> bool {
    let lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let (mut commands, mut others) = (0_usize, 0_usize);
    for line in lines {
        match line {
            [] | [b';', ..] => {}
            [b'G' | b'M' | b'T' | b'N' | b'g' | b'm', b'0'..=b'9', ..] => commands += 1,
            _ => others += 1,
        }
    }
    commands > others && !bytes.contains(&0)
}

/// A printer would take an escape in a text as an order.
fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| text.chars().all(|letter| !letter.is_control() || "\t\n\r\x0c".contains(letter)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_known_by_its_bytes() {
        for (bytes, kind) in [
            (&b"%PDF-1.7\n\xff"[..], Some("application/pdf")),
            (b"\xff\xd8\xff\xe0", Some("image/jpeg")),
            ("Grüße\r\n\x0c".as_bytes(), Some("text/plain")),
            (b"text\x1bE", None),
            (b"PK\x03\x04", None),
        ] {
            assert_eq!(of_document(bytes), kind);
        }
    }

    #[test]
    fn a_model_or_a_letter_is_not_gcode() {
        assert!(is_gcode(b"; sliced\r\nPRINT_START\r\nG28\r\n\r\n  G1 X1 ; move\r\n"));
        for other in
            [&b"solid cube\nfacet normal 0 0 1\n"[..], b"; nothing", b"G1\0\nG1", b"Dear all,\nM8 bolts\nBye"]
        {
            assert!(!is_gcode(other));
        }
    }
}
