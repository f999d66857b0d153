//! Escapes and unescapes strings, which are most of a large message.

/// The escaper reserves six times its input, so long strings go through it in pieces.
const PIECE: usize = 4096;

/// Appends `text` in quotes.
pub(super) fn write(out: &mut Vec<u8>, text: &str) {
    // Most strings are keys and tags, for which setting up the vector loop costs more than it saves.
    if !is_short_and_plain(text.as_bytes()) {
        return write_long(out, text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Looks at both ends, which may overlap.
#[inline]
fn is_short_and_plain(bytes: &[u8]) -> bool {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        bytes.len() <= 16 && first_special(*first) == 8 && first_special(*last) == 8
    } else if let (Some(&[a, b, c, d]), Some(&[e, f, g, h])) =
        (bytes.first_chunk(), bytes.last_chunk())
    {
        first_special([a, b, c, d, e, f, g, h]) == 8
    } else {
        !bytes.iter().copied().any(is_special)
    }
}

#[inline(never)]
fn write_long(out: &mut Vec<u8>, text: &str) {
    let (mut piece, mut rest) = text.split_at(crate::head(text, PIECE).len());
    if !rest.is_empty() {
        out.reserve(text.len() + 7 * PIECE);
    }
    let mut start = out.len();
    json_escape_simd::escape_into(piece, out);
    while !rest.is_empty() {
        // Vector instructions help only between escapes, and a text tends to go on as it was.
        let is_dense = out.len() - start > piece.len() + PIECE / 16;
        (piece, rest) = rest.split_at(crate::head(rest, PIECE).len());
        start = out.len();
        if is_dense {
            out.pop();
            write_by_table(out, piece);
            out.push(b'"');
        } else {
            // Each piece comes in quotes. Its opening quote lands on the last byte of the text so
            // far, which is then put back.
            let seam = start - 2;
            let last = out[seam];
            out.truncate(seam);
            json_escape_simd::escape_into(piece, out);
            out[seam] = last;
        }
    }
}

/// The letters of the short escapes, and what they stand for.
const SHORT: [(u8, u8); 7] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

/// How each byte is written. The last place has the length.
static WRITTEN: [[u8; 8]; 256] = {
    let (mut table, mut at, hex) = ([[0; 8]; 256], 0, b"0123456789abcdef");
    while at < 256 {
        table[at] = match at {
            ..0x20 => [b'\\', b'u', b'0', b'0', hex[at / 16], hex[at % 16], 0, 6],
            _ => [at as u8, 0, 0, 0, 0, 0, 0, 1],
        };
        at += 1;
    }
    at = 0;
    while at < SHORT.len() {
        table[SHORT[at].1 as usize] = [b'\\', SHORT[at].0, 0, 0, 0, 0, 0, 2];
        at += 1;
    }
    table
};

/// What the letter of a short escape stands for, or 0.
static MEANT: [u8; 256] = {
    let (mut table, mut at) = ([0; 256], 0);
    table[b'/' as usize] = b'/';
    while at < SHORT.len() {
        table[SHORT[at].0 as usize] = SHORT[at].1;
        at += 1;
    }
    table
};

fn write_by_table(out: &mut Vec<u8>, text: &str) {
    const ROOM: usize = 2048;
    let mut buffer = [0; ROOM + 8];
    for chunk in text.as_bytes().chunks(ROOM / 8) {
        let mut length = 0;
        for byte in chunk {
            let written = &WRITTEN[usize::from(*byte)];
            // The remainder changes nothing, and spares a check of the bounds.
            buffer[length % ROOM..][..8].copy_from_slice(written);
            length += usize::from(written[7]);
        }
        out.extend_from_slice(&buffer[..length]);
    }
}

pub(super) enum Unquoted<'text, 'scratch> {
    Plain(&'text str),
    Unescaped(&'scratch str),
}

/// Reads the string whose opening quote is before `at`, and moves past its closing one.
#[inline]
pub(super) fn read<'t, 's>(
    text: &'t str,
    at: &mut usize,
    scratch: &'s mut Vec<u8>,
) -> Option<Unquoted<'t, 's>> {
    let rest = text.get(*at..)?;
    let length = plain_length(rest.as_bytes());
    if rest.as_bytes().get(length) == Some(&b'"') {
        *at += length + 1;
        return rest.get(..length).map(Unquoted::Plain);
    }
    scratch.clear();
    scratch.extend_from_slice(&rest.as_bytes()[..length]);
    *at = text.len() - unescape(&rest.as_bytes()[length..], scratch)?.len();
    simdutf8::basic::from_utf8(scratch).ok().map(Unquoted::Unescaped)
}

/// The place after the closing quote of the string whose opening quote is before `at`, or the end
/// of the text.
#[inline]
pub(super) fn end(text: &[u8], mut at: usize) -> usize {
    let start = at;
    while let Some(word) = text[at..].first_chunk().filter(|_| at - start < BLOCK) {
        match first_special(*word) {
            8 => at += 8,
            plain if word[plain] == b'"' => return at + plain + 1,
            _ => break,
        }
    }
    end_of_long(text, at)
}

#[inline(never)]
fn end_of_long(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr(b'"', &text[at..]) {
        let backslashes =
            text[at..at + found].iter().rev().take_while(|byte| **byte == b'\\').count();
        at += found + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    text.len()
}

fn is_special(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// The place of the first special byte, or 8.
#[inline]
fn first_special(word: [u8; 8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(word);
    // Each byte that is below `limit` gets its top bit set. So may later ones, by the borrow.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
    // Flipping this bit brings the quote next to the control characters, and lets the space out.
    let found = below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * 0x5c), 1);
    (found & (ONES * 0x80)).trailing_zeros() as usize / 8
}

/// How many bytes come before the first special one.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    while let Some(word) = bytes[length..].first_chunk() {
        let plain = first_special(*word);
        if plain < 8 {
            return length + plain;
        }
        length += 8;
        if length == BLOCK {
            length += plain_blocks(&bytes[length..]);
        }
    }
    length + bytes[length..].iter().take_while(|byte| !is_special(**byte)).count()
}

const BLOCK: usize = 64;

/// The length of the whole blocks at the start that have no special byte.
#[inline(never)]
fn plain_blocks(bytes: &[u8]) -> usize {
    // With no early exit, the compiler makes vector instructions of this.
    let is_plain = |block: &&[u8; BLOCK]| {
        block.iter().fold(0, |found, byte| found | u8::from(is_special(*byte))) == 0
    };
    bytes.as_chunks().0.iter().take_while(is_plain).count() * BLOCK
}

/// Appends a string's text from one of its special bytes on. Returns what follows its quote.
#[inline(never)]
fn unescape<'a>(mut rest: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        rest = match rest {
            [b'\\', letter, rest @ ..] if MEANT[usize::from(*letter)] != 0 => {
                out.push(MEANT[usize::from(*letter)]);
                rest
            }
            [b'"', rest @ ..] => return Some(rest),
            _ => {
                let (character, rest) = character(rest)?;
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                rest
            }
        };
        // Escapes come in crowds. To copy a whole word and cut it is cheaper than an exact copy.
        if let Some(word) = rest.first_chunk()
            && let plain @ ..8 = first_special(*word)
        {
            let length = out.len() + plain;
            out.extend_from_slice(word);
            out.truncate(length);
            rest = &rest[plain..];
        } else {
            let plain;
            (plain, rest) = rest.split_at(plain_length(rest));
            out.extend_from_slice(plain);
        }
    }
}

/// Reads one `\u` escape, or the two of a surrogate pair.
fn character(bytes: &[u8]) -> Option<(char, &[u8])> {
    let (first, rest) = code_unit(bytes)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, rest));
    }
    let (second, rest) = code_unit(rest)?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, rest))
}

/// The value of the `\u` escape that `bytes` starts with, and what follows it.
pub(super) fn code_unit(bytes: &[u8]) -> Option<(u16, &[u8])> {
    let (digits, rest) = bytes.strip_prefix(br"\u")?.split_first_chunk::<4>()?;
    let add = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
    Some((digits.iter().try_fold(0, add)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_told_apart_at_every_place() {
        for (byte, place) in (0..=255).flat_map(|byte| (0..203).map(move |place| (byte, place))) {
            let mut bytes = [b' '; 203];
            bytes[place] = byte;
            assert_eq!(plain_length(&bytes), if is_special(byte) { place } else { 203 });
            for length in place + 1..=16 {
                assert_eq!(is_short_and_plain(&bytes[..length]), !is_special(byte));
            }
        }
    }

    #[test]
    fn a_text_may_change_between_dense_and_sparse() {
        let all = String::from_iter(('\0'..='\u{ff}').cycle().take(3 * PIECE));
        let (text, mut out) =
            ([&all, &"é".repeat(3 * PIECE), &all].map(|it| &**it).concat(), vec![]);
        write(&mut out, &text);
        assert_eq!(out, serde_json::to_vec(&text).unwrap());
    }
}
