//! Holds every form against GNU's assembler: what is printed for a word must give that word again.

use std::process::Command;

use object::{Object, ObjectSection};

use super::{Decoded, FORMS, Form, Kind, decode, operands};

const SAMPLES: usize = 6;
/// Some holes take few of the numbers that their bits can hold.
const TRIES: usize = 1 << 16;

/// A hole takes all that its bits can hold, so these fit a form and yet are no instructions.
fn is_reserved(word: u32, text: &str) -> bool {
    let names_always =
        text.ends_with(", al") || text.ends_with(", nv") || text.starts_with("bal ") || text.starts_with("bnv ");
    let is_odd_pair = text.starts_with("casp") && word & 0x1_0001 != 0;
    let prefetch_steps = text.starts_with("prfm") && !text.ends_with(']');
    is_odd_pair || prefetch_steps || names_always || text.ends_with(", lsl")
}

/// Words of this form, each with its text.
fn samples(form: &'static Form) -> Vec<(u32, String)> {
    let fillings = (1..).map(|number: u32| fxhash::hash64(&(number, form.bits)).wrapping_mul(number.into()) >> 24);
    // Every other word has register 31 in both of its lowest fields.
    let fillings = fillings.zip([0, 0x3ff].into_iter().cycle()).map(|(filling, last)| filling as u32 | last);
    let words = fillings.map(|filling| form.bits | filling & !form.mask).take(TRIES);
    let has_sp = form.holes.iter().any(|hole| matches!(hole.kind, Kind::Wsp | Kind::Xsp));
    // Some forms are only for the stack pointer. With any other register, their text is that of a plainer one.
    let is_twin =
        |other: &Form| other.syntax.starts_with(form.syntax.split(", lsl").next().unwrap()) && other.bits != form.bits;
    let needs_sp = has_sp && FORMS.iter().any(is_twin) && !form.syntax.contains('[') && !form.syntax.contains(", #");
    // A form that negates its operand only lets a row do so, and another is printed for it.
    let negates = form.holes.iter().any(|hole| hole.flip != 0 || hole.scale < 0);
    let text = |word| {
        let own = Decoded { form, args: operands(form, word)? };
        Some((word, if negates { decode(word)? } else { own }.text(None)))
    };
    let valid =
        words.filter_map(text).filter(|(word, text)| !is_reserved(*word, text) && (!needs_sp || text.contains("sp")));
    valid.take(if form.holes.is_empty() { 1 } else { SAMPLES }).collect()
}

#[test]
fn forms_agree_with_gnu_as() {
    // Only a linker can fill in a page.
    let forms = FORMS.iter().filter(|form| form.holes.iter().all(|hole| hole.kind != Kind::Page));
    let mut cases = Vec::new();
    for form in forms {
        let found = samples(form);
        assert!(!found.is_empty(), "no word is a `{}`", form.syntax);
        cases.extend(found);
    }
    let folder = tempfile::tempdir().unwrap();
    let [source, object] = ["forms.s", "forms.o"].map(|name| folder.path().join(name));
    std::fs::write(&source, cases.iter().map(|(_, text)| format!("{text}\n")).collect::<String>()).unwrap();
    let mut assembler = Command::new("aarch64-linux-gnu-as");
    assembler.args(["-march=armv8.5-a+fp16+rng", "--no-warn", "-o"]).arg(&object).arg(&source);
    let output = assembler.output().expect("binutils for AArch64 are installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let object = std::fs::read(object).unwrap();
    let object = object::File::parse(&*object).unwrap();
    let (words, _) = object.section_by_name(".text").unwrap().data().unwrap().as_chunks();
    assert_eq!(words.len(), cases.len());
    let complaint = |((ours, text), &theirs): (&(u32, String), &[u8; 4])| {
        let theirs = u32::from_le_bytes(theirs);
        // A repeated run of ones may also be one quarter of a word, which GNU prefers.
        let is_other_move = text.starts_with("mov ") && ours >> 23 & 0x3f == 0x24 && theirs >> 23 & 0x3f == 0x25;
        (theirs != *ours && !is_other_move).then(|| format!("`{text}` is {theirs:#010x}, not {ours:#010x}"))
    };
    let complaints: Vec<String> = cases.iter().zip(words).filter_map(complaint).collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
