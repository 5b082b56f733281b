//! Changes to text that mostly leave it readable. Nearly every change of bytes ends in a syntax error, and so never
//! reaches the code behind the parser; these exchange whole words, types and lines.

use std::sync::LazyLock;

use fastrand::Rng;
use regex_lite::{NoExpand, Regex};

/// Words that can stand for each other.
const FAMILIES: &[&str] = &[
    "add sub mul udiv sdiv urem srem and or xor shl lshr ashr",
    "fadd fsub fmul fdiv frem",
    "eq ne ult ule ugt uge slt sle sgt sge",
    "oeq one olt ole ogt oge ord ueq une uno",
    "trunc zext sext bitcast fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr addrspacecast",
    "ctpop bswap bitreverse",
    "smin smax umin umax",
    "uadd sadd usub ssub umul smul ushl sshl",
    "fabs sqrt floor ceil rint round roundeven",
    "memcpy memmove",
    "unordered monotonic acquire release acq_rel seq_cst",
    "private internal weak linkonce_odr common external available_externally extern_weak",
    "zeroext signext noalias inreg noundef",
    "tail musttail notail",
];
const CONSTANTS: &str = "0 1 -1 undef poison zeroinitializer null 1.0 true";
const NUMBERS: &str = "0 1 -1 2 3 7 8 16 31 32 63 64 65 127 128 255 256 4096 65535 65536 2147483647 2147483648 -2147483648 \
                       4294967295 4294967296 9223372036854775807 -9223372036854775808 18446744073709551615";
const SCALARS: &str =
    "i1 i2 i7 i8 i9 i16 i24 i32 i33 i48 i64 i65 i128 i129 i256 half bfloat float double x86_fp80 fp128 ptr";
const LENGTHS: [u32; 10] = [1, 2, 3, 4, 5, 8, 16, 17, 32, 64];

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<\d+ x \w+>|[%@!#$][\w.]+|-?\w+").unwrap());

/// For `fuzz_mutator!`: changes `data[..size]`, and gives its new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.u8(..5) != 0);
    let changed =
        text.and_then(|text| if random.u8(..5) == 0 { change_line(text, random) } else { change_word(text, random) });
    match changed.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn change_line(text: &str, random: &mut Rng) -> Option<String> {
    let mut lines: Vec<&str> = text.lines().collect();
    let (from, to) = (random.choice(0..lines.len())?, random.choice(0..lines.len())?);
    match random.u8(..3) {
        0 => _ = lines.remove(from),
        1 => lines.insert(to, lines[from]),
        _ => lines.swap(from, from.saturating_sub(1)),
    }
    Some(lines.join("\n"))
}

fn change_word(text: &str, random: &mut Rng) -> Option<String> {
    let words: Vec<_> = WORD.find_iter(text).collect();
    let chosen = random.choice(&words)?;
    let old = chosen.as_str();
    let is_in = |list: &str| list.split(' ').any(|word| word == old);
    let new = if old.starts_with('<') || is_in(SCALARS) {
        // A type is right again only if it changes everywhere.
        let pattern = if old.starts_with('<') { old.to_owned() } else { format!(r"\b{old}\b") };
        return Some(Regex::new(&pattern).ok()?.replace_all(text, NoExpand(&any_type(random))).into_owned());
    } else if let Some(family) = FAMILIES.iter().find(|family| is_in(family)) {
        one_of(family, random)
    } else if old.parse::<i128>().is_ok() {
        one_of(NUMBERS, random)
    } else if old.starts_with('%') && random.u8(..3) == 0 {
        one_of(CONSTANTS, random)
    } else {
        let is_alike =
            |word: &&str| word[..1] == old[..1] || [word, old].iter().all(|it| it.starts_with(char::is_alphabetic));
        random.choice(words.iter().map(|word| word.as_str()).filter(is_alike).collect::<Vec<_>>())?
    };
    Some([&text[..chosen.start()], new, &text[chosen.end()..]].concat())
}

fn one_of<'a>(list: &'a str, random: &mut Rng) -> &'a str {
    random.choice(list.split(' ').collect::<Vec<_>>()).unwrap_or(list)
}

fn any_type(random: &mut Rng) -> String {
    let (lane, length) = (one_of(SCALARS, random), LENGTHS[random.usize(..LENGTHS.len())]);
    match random.u8(..12) {
        0..4 => format!("<{length} x {lane}>"),
        4 => format!("[{} x {lane}]", length - 1),
        5 => format!("{{ {lane}, {} }}", one_of(SCALARS, random)),
        _ => lane.to_owned(),
    }
}
