//! The meanings of instructions that are whole algorithms: ciphers, hashes, checksums and string searches.
//!
//! No pattern selects these, so no proof needs a formula for them. They are plain functions, held against the CPU.

use std::array::from_fn;

/// A register's 32-bit words, lowest first.
type Words = [u32; 4];

fn words(bits: u128) -> Words {
    from_fn(|at| (bits >> (32 * at)) as u32)
}

fn join(words: Words) -> u128 {
    words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word))
}

pub fn run(name: &str, args: &[u128]) -> Option<u128> {
    let places = |mask: u128| (0..64).filter(move |bit| mask >> bit & 1 != 0);
    Some(match (name, args) {
        ("pdep", &[a, mask]) => places(mask).zip(0..).map(|(to, from)| (a >> from & 1) << to).sum(),
        ("pext", &[a, mask]) => places(mask).zip(0..).map(|(from, to)| (a >> from & 1) << to).sum(),
        ("crc32", &[crc, data, bits]) => {
            (0..bits).fold(crc & 0xffff_ffff, |crc, bit| crc >> 1 ^ (((crc ^ data >> bit) & 1) * 0x82f6_3b78))
        }
        ("pclmulqdq", &[a, b, k]) => {
            let a = u128::from((a >> (64 * (k & 1))) as u64);
            places(b >> (64 * (k >> 4 & 1))).fold(0, |product, bit| product ^ a << bit)
        }
        ("phminposuw", &[a]) => {
            let (least, at) = (0..8).map(|at| (a >> (16 * at) & 0xffff, at)).min()?;
            at << 16 | least
        }
        _ if name.starts_with("aes") => aes(name, args)?,
        _ if name.starts_with("sha") => join(sha(name, &args.iter().copied().map(words).collect::<Vec<_>>())?),
        _ => strings(name.strip_prefix("pcmpstr")?, args)?,
    })
}

/// A product in the field of AES.
fn times(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, bit| sum << 1 ^ ((sum >> 7) * 0x1b) ^ ((b >> bit & 1) * a))
}

fn substitute(byte: u8) -> u8 {
    let inverse = (1..=255).find(|&other| times(byte, other) == 1).unwrap_or(0);
    (0..5).fold(0x63, |sum, by| sum ^ inverse.rotate_left(by))
}

fn aes(name: &str, args: &[u128]) -> Option<u128> {
    static TABLE: std::sync::LazyLock<[u8; 256]> = std::sync::LazyLock::new(|| from_fn(|byte| substitute(byte as u8)));
    let mix = |state: [u8; 16], by: [u8; 4]| {
        from_fn(|at| (0..4).fold(0, |sum, step| sum ^ times(state[at / 4 * 4 + (at + step) % 4], by[step])))
    };
    let forward = [2, 3, 1, 1];
    let backward = [14, 11, 13, 9];
    let state = args.first()?.to_le_bytes();
    let encrypted = from_fn(|at| TABLE[usize::from(state[at * 5 % 16])]);
    let decrypted = from_fn(|at| TABLE.iter().take_while(|&&byte| byte != state[at * 13 % 16]).count() as u8);
    let (state, key) = match (name, args) {
        ("aesenc", &[_, key]) => (mix(encrypted, forward), key),
        ("aesenclast", &[_, key]) => (encrypted, key),
        ("aesdec", &[_, key]) => (mix(decrypted, backward), key),
        ("aesdeclast", &[_, key]) => (decrypted, key),
        ("aesimc", [_]) => (mix(state, backward), 0),
        ("aeskeygenassist", &[_, k]) => {
            let [_, low, _, high] = words(u128::from_le_bytes(state.map(|byte| TABLE[usize::from(byte)])));
            let turned = |word: u32| word.rotate_right(8) ^ u32::from(k as u8);
            return Some(join([low, turned(low), high, turned(high)]));
        }
        _ => return None,
    };
    Some(u128::from_le_bytes(state) ^ key)
}

fn sha(name: &str, args: &[Words]) -> Option<Words> {
    let sum = |terms: &[u32]| terms.iter().fold(0u32, |sum, &term| sum.wrapping_add(term));
    let choose = |x: u32, y: u32, z: u32| x & y | !x & z;
    let majority = |x: u32, y: u32, z: u32| x & y | x & z | y & z;
    let turns = |word: u32, by: &[u32]| by.iter().fold(0, |all, &by| all ^ word.rotate_right(by));
    Some(match (name, args) {
        ("sha1nexte", &[a, b]) => [b[0], b[1], b[2], sum(&[b[3], a[3].rotate_left(30)])],
        ("sha1msg1", &[a, b]) => [a[0] ^ b[2], a[1] ^ b[3], a[2] ^ a[0], a[3] ^ a[1]],
        ("sha1msg2", &[a, b]) => {
            let [second, third, first] = [1, 2, 3].map(|at| (a[at] ^ b[at - 1]).rotate_left(1));
            [(a[0] ^ first).rotate_left(1), second, third, first]
        }
        ("sha1rnds4", &[[d, c, b, a], message, [k, ..]]) => {
            let stage = k as usize % 4;
            let constant = [0x5a82_7999, 0x6ed9_eba1, 0x8f1b_bcdc, 0xca62_c1d6][stage];
            let [a, b, c, d, _] = message.iter().rev().fold([a, b, c, d, 0], |[a, b, c, d, e], &word| {
                let mixed = [choose(b, c, d), b ^ c ^ d, majority(b, c, d), b ^ c ^ d][stage];
                [sum(&[mixed, a.rotate_left(5), word, e, constant]), a, b.rotate_left(30), c, d]
            });
            [d, c, b, a]
        }
        ("sha256msg1", &[a, b]) => {
            let next = [a[1], a[2], a[3], b[0]];
            from_fn(|at| sum(&[a[at], turns(next[at], &[7, 18]) ^ next[at] >> 3]))
        }
        ("sha256msg2", &[a, b]) => {
            let next = |at: usize, earlier: u32| sum(&[a[at], turns(earlier, &[17, 19]) ^ earlier >> 10]);
            [next(0, b[2]), next(1, b[3]), next(2, next(0, b[2])), next(3, next(1, b[3]))]
        }
        ("sha256rnds2", &[[h, g, d, c], [f, e, b, a], message]) => {
            let [a, b, _, _, e, f, ..] =
                message[..2].iter().fold([a, b, c, d, e, f, g, h], |[a, b, c, d, e, f, g, h], &word| {
                    let both = sum(&[choose(e, f, g), turns(e, &[6, 11, 25]), word, h]);
                    [sum(&[both, majority(a, b, c), turns(a, &[2, 13, 22])]), a, b, c, sum(&[both, d]), e, f, g]
                });
            [f, e, b, a]
        }
        _ => return None,
    })
}

/// The answer is the index, the mask or one flag. Strings without a given length end at a zero.
fn strings(answer: &str, args: &[u128]) -> Option<u128> {
    let (&[a, b, k], lengths) = args.split_first_chunk()?;
    let (width, count) = if k & 1 == 0 { (8, 16) } else { (16, 8) };
    let [pattern, text] = [(a, 0), (b, 1)].map(|(bits, number)| {
        let top = |at: usize| (bits >> (width * at)) << (128 - width);
        let unit = |at| if k & 2 == 0 { (top(at) >> (128 - width)) as i128 } else { top(at) as i128 >> (128 - width) };
        let units = (0..count).map(unit);
        match lengths.get(number) {
            Some(&length) => units.take((length as i32).unsigned_abs() as usize).collect::<Vec<_>>(),
            None => units.take_while(|&unit| unit != 0).collect(),
        }
    });
    let matches = |at: usize| match k >> 2 & 3 {
        0 => text.get(at).is_some_and(|unit| pattern.contains(unit)),
        1 => text.get(at).is_some_and(|unit| pattern.chunks_exact(2).any(|ends| (ends[0]..=ends[1]).contains(unit))),
        2 => text.get(at) == pattern.get(at),
        _ => pattern.iter().zip(at..count).all(|(unit, at)| text.get(at) == Some(unit)),
    };
    let is_inverted = |at: usize| k & 16 != 0 && (k & 32 == 0 || at < text.len());
    let found: Vec<usize> = (0..count).filter(|&at| matches(at) != is_inverted(at)).collect();
    Some(match answer {
        "i" => *if k & 64 == 0 { found.first() } else { found.last() }.unwrap_or(&count) as u128,
        "m" => found.iter().map(|at| if k & 64 == 0 { 1 << at } else { ((1 << width) - 1) << (width * at) }).sum(),
        "ia" => (found.is_empty() && text.len() == count).into(),
        "ic" => (!found.is_empty()).into(),
        "io" => found.contains(&0).into(),
        "is" => (pattern.len() < count).into(),
        "iz" => (text.len() < count).into(),
        _ => return None,
    })
}
