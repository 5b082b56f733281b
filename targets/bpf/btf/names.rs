//! Names that the kernel accepts. It refuses all of an object's BTF for one that is no short identifier, and those of
//! C++ and Rust hold their generic arguments.

use std::borrow::Cow;

/// The most that kernels before 6.1 allow.
const LONGEST_NAME: usize = 127;

/// The name of a type, a member or a function. Other characters are spelled as bpf-linker does, and a hash stands for
/// the end of a name that is too long.
pub(super) fn identifier(name: &[u8]) -> Cow<'_, [u8]> {
    spell(name, b"_")
}

/// That of a variable may have dots, as a function's static variables do.
pub(super) fn variable(name: &[u8]) -> Cow<'_, [u8]> {
    spell(name, b"_.")
}

/// Whether some kernel takes a variable's name as it is. Its length has no say, since newer ones allow more.
pub(super) fn has_plain_characters(name: &[u8]) -> bool {
    is_plain(name, b"_.")
}

fn is_plain(name: &[u8], marks: &[u8]) -> bool {
    !name.first().is_some_and(u8::is_ascii_digit)
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte))
}

fn spell<'a>(name: &'a [u8], marks: &[u8]) -> Cow<'a, [u8]> {
    if name.len() <= LONGEST_NAME && is_plain(name, marks) {
        return name.into();
    }
    let mut spelled = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            b'0'..=b'9' if spelled.is_empty() => spelled.extend([b'_', byte]),
            _ if byte.is_ascii_alphanumeric() || marks.contains(&byte) => spelled.push(byte),
            _ => spelled.extend(format!("_{byte:X}_").bytes()),
        }
    }
    if spelled.len() > LONGEST_NAME {
        let hash = name.iter().fold(0u64, |hash, &byte| hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(byte));
        let hash = format!("_{hash:016x}");
        spelled.truncate(LONGEST_NAME - hash.len());
        spelled.extend(hash.bytes());
    }
    spelled.into()
}
