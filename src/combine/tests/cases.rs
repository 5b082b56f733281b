//! The rewrites that no real target reaches, and the check that every other one has a file test.

use super::Machine;
use crate::Interpreter;
use crate::combine::ledger::*;

const MASKED: &str = "
    declare <4 x i32> @llvm.masked.load.v4i32.p0(ptr, <4 x i1>, <4 x i32>)
    declare void @llvm.masked.store.v4i32.p0(<4 x i32>, ptr, <4 x i1>)";

fn masked(mask: [bool; 4]) -> String {
    let mask = mask.map(|lane| format!("i1 {lane}")).join(", ");
    format!(
        "%v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 %q, <4 x i1> <{mask}>, <4 x i32> splat (i32 7))
         %w = add <4 x i32> %v, %v
         call void @llvm.masked.store.v4i32.p0(<4 x i32> %w, ptr align 4 %p, <4 x i1> <{mask}>)"
    )
}

/// The rewrite, the machine, the body of `void (ptr %p, ptr %q)`, and the accesses that must be left.
fn cases() -> Vec<(&'static str, Machine, String, &'static [&'static str])> {
    let copy = "%x = load float, ptr %q\n store float %x, ptr %p";
    let twice = masked([true, false, true, false]);
    let twice = format!("{twice}\n{}", twice.lines().last().unwrap().replace("%w", "%v"));
    vec![
        (SPLIT_FLOAT_BITS, Machine::Narrow, "store double 1.1, ptr %p".into(), &["store i32", "store i32"]),
        (COPY_AS_INTEGER, Machine::Narrow, copy.into(), &["load i32", "store i32"]),
        (MASK_ALL_OFF, Machine::Little, masked([false; 4]), &[]),
        (MASK_ALL_ON, Machine::Little, masked([true; 4]), &["load <4 x i32>", "store <4 x i32>"]),
        (MASK_ONE_LANE, Machine::Little, masked([false, false, true, false]), &["load i32", "store i32"]),
        (STORE_OVERWRITTEN, Machine::Little, twice, &["masked.load", "masked.store"]),
    ]
}

#[test]
fn rewrites_for_other_machines() {
    for (name, machine, body, accesses) in cases() {
        let text = format!("define void @f(ptr %p, ptr %q) {{\n{body}\nret void\n}}{MASKED}");
        let (before, after, fired) = machine.combine_text(&text).unwrap();
        let listing = after.to_string();
        let is_access = |line: &&str| line.starts_with(' ') && (line.contains("load") || line.contains("store"));
        let left: Vec<_> = listing.lines().filter(is_access).collect();
        let is_as_expected =
            left.len() == accesses.len() && left.iter().zip(accesses).all(|(line, text)| line.contains(text));
        assert!(fired.contains(&name) && is_as_expected, "{name}:\n{listing}");
        let [expected, actual] = [&before, &after].map(|module| {
            let mut interpreter = Interpreter::new(module).unwrap();
            let args = [b"abcdefghijklmnop", b"0123456789ABCDEF"].map(|bytes| interpreter.allocate(bytes).unwrap());
            interpreter.call("f", &args).unwrap();
            interpreter.read(args[0], 16).unwrap().to_vec()
        });
        assert_eq!(expected, actual, "{name}");
    }
}

/// The file tests check what they say fires.
#[test]
fn every_rewrite_has_a_test() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/combine")).unwrap();
    let files: String = folder.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    let words: Vec<_> = files.split([' ', ',', '\n']).collect();
    let is_tested =
        |name: &str| words.windows(2).any(|pair| pair == ["fires", name]) || cases().iter().any(|case| case.0 == name);
    let untested: Vec<_> = REWRITES.iter().filter(|name| !is_tested(name)).collect();
    assert!(untested.is_empty(), "no test says that these fire: {untested:?}");
}

/// The first load and the store are in another e-graph than the instructions at the end.
#[test]
fn values_outlive_their_graph() {
    let step = |at: u32| format!("%v{} = mul i64 %v{at}, %v{at}\n%v{} = add i64 %v{}, {at}\n", at + 1, at + 2, at + 1);
    let steps: String = (0..8000).step_by(2).map(step).collect();
    let text = format!(
        "define i64 @f(ptr %p, ptr noalias %q) {{\n%v0 = load i64, ptr %p\nstore i64 %v0, ptr %q\n{steps}
         %again = load i64, ptr %q\n%top = lshr i64 %v0, 56\n%a = xor i64 %v8000, %again\n%b = sub i64 %a, %top
         ret i64 %b\n}}"
    );
    let (before, after, fired) = Machine::Little.combine_text(&text).unwrap();
    let [expected, actual] = [&before, &after].map(|module| {
        let mut interpreter = Interpreter::new(module).unwrap();
        let args = [b"abcdefgh", b"01234567"].map(|bytes| interpreter.allocate(bytes).unwrap());
        interpreter.call("f", &args).unwrap()
    });
    assert_eq!(expected, actual);
    assert!(fired.contains(&FORWARD_STORE));
}

#[test]
fn a_load_is_forwarded_past_any_number_of_blocks() {
    let step = |at: u32| {
        format!(
            "br i1 %c, label %write{at}, label %join{at}\nwrite{at}:\n%a{at} = getelementptr i8, ptr %p, i64 {at}
             store i8 1, ptr %a{at}\nbr label %join{at}\njoin{at}:\n"
        )
    };
    // A step at offset 0 may overwrite the byte, wherever it comes.
    for (obstacle, is_forwarded) in [(String::new(), true), (step(0), false)] {
        let [near, far] = [1..200, 200..400].map(|offsets| offsets.map(step).collect::<String>());
        let text = format!(
            "define i8 @f(ptr %p, i1 %c) {{\nstore i8 7, ptr %p\n{near}{obstacle}{far}%x = load i8, ptr %p\nret i8 %x\n}}"
        );
        assert_eq!(Machine::Little.combine_text(&text).unwrap().2.contains(&FORWARD_STORE), is_forwarded);
    }
}

#[test]
fn no_number_of_writes_hides_a_loop_from_a_load() {
    let writes: String =
        (1..200).map(|at| format!("%a{at} = getelementptr i8, ptr %p, i64 {at}\nstore i8 1, ptr %a{at}\n")).collect();
    for (next, is_forwarded) in [("done", true), ("head", false)] {
        let text = format!(
            "define i8 @f(ptr %p, i1 %c) {{\nstore i8 7, ptr %p\nbr label %head\nhead:\n{writes}
             br i1 %c, label %body, label %skip\nbody:\n%x = load i8, ptr %p\n%y = add i8 %x, 1\nstore i8 %y, ptr %p
             br label %{next}\nskip:\nbr label %done\ndone:\nret i8 0\n}}"
        );
        assert_eq!(Machine::Little.combine_text(&text).unwrap().2.contains(&FORWARD_STORE), is_forwarded);
    }
}

#[test]
fn one_condition_for_a_whole_vector_is_no_mask() {
    let text = "define void @f(ptr %p, i1 %c, <2 x i64> %x) {
        %old = load <2 x i64>, ptr %p
        %new = select i1 %c, <2 x i64> %x, <2 x i64> %old
        store <2 x i64> %new, ptr %p
        ret void\n}";
    assert!(!Machine::Little.combine_text(text).unwrap().2.contains(&STORE_SELECTED));
}

#[test]
fn non_temporal_stores_merge_with_their_like() {
    let hint = ", !nontemporal !{i32 1}";
    for (second, first_is) in [(hint, "store i64 1"), ("", "store i32 1")] {
        let text = format!(
            "define void @f(ptr %p) {{\nstore i32 1, ptr %p{hint}\n%p4 = getelementptr i8, ptr %p, i64 4
             store i32 0, ptr %p4{second}\nret void\n}}"
        );
        let listing = Machine::Little.combine_text(&text).unwrap().1.to_string();
        assert!(listing.lines().any(|line| line.contains(first_is) && line.contains("!nontemporal")), "{listing}");
    }
}
