use std::borrow::Cow;

use super::Fault;

/// Bytes to text with `\n` line ends and no byte order marks. The encoding is told as YAML prescribes.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let mut text = match bytes {
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..=255, ..] => utf32(bytes, u32::from_be_bytes)?.into(),
        [0xff, 0xfe, 0, 0, ..] | [1..=255, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes)?.into(),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        _ => Cow::Borrowed(utf8(bytes)?),
    };
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").into();
        text = text.replace('\r', "\n").into();
    }
    // Files joined with `cat` have a mark at the start of each part.
    if text.contains('\u{feff}') {
        text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n").into();
    }
    // Some Windows tools end a file with Ctrl-Z.
    if text.ends_with('\u{1a}') {
        text = text.trim_end_matches('\u{1a}').to_owned().into();
    }
    match text.split_once('\0') {
        Some((before, _)) => Err(unreadable(before, "holds a NUL character, so it is not text or mixes encodings")),
        None => Ok(text),
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, Fault> {
    let valid = || bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    str::from_utf8(bytes).map_err(|_| unreadable(valid(), "is not valid UTF-8"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let (units, rest) = bytes.as_chunks();
    collect(char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest, "is not valid UTF-16")
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, Fault> {
    let (units, rest) = bytes.as_chunks();
    collect(units.iter().copied().map(unit).map(char::from_u32), rest, "is not valid UTF-32")
}

fn collect(characters: impl Iterator<Item = Option<char>>, rest: &[u8], fault: &str) -> Result<String, Fault> {
    let mut text = String::new();
    for character in characters.chain(rest.first().map(|_| None)) {
        text.push(character.ok_or_else(|| unreadable(&text, fault))?);
    }
    Ok(text)
}

fn unreadable(before: &str, fault: &str) -> Fault {
    Fault::at(before.matches('\n').count() + 1, format!("this line {fault}; save the file as UTF-8"))
}
