//! Objects as aya's loader reads them: maps, functions, lines, and CO-RE against other types.

use aya_obj::Object;
use aya_obj::btf::{Btf, BtfKind};

use super::{options, parse};

const PROGRAM: &str = include_str!("program.ll");

fn load(text: &str) -> Object {
    Object::parse(&parse(text).emit_object(&options("bpfel")).unwrap().contents).unwrap()
}

fn btf(object: &Object) -> &Btf {
    object.btf.as_ref().unwrap()
}

/// The immediates of a function's constants, and the offsets of its loads.
fn answers(object: &Object, name: &str) -> Vec<i32> {
    let function = object.functions.values().find(|function| function.name == name).unwrap();
    let answer = |insn: &aya_obj::generated::bpf_insn| match insn.code {
        0xb7 | 0x18 if insn.imm != 0 => Some(insn.imm),
        0x61 => Some(insn.off.into()),
        _ => None,
    };
    function.instructions.iter().filter_map(answer).collect()
}

#[test]
fn a_map_is_defined_by_its_type() {
    let object = load(PROGRAM);
    let map = &object.maps["counts"];
    assert_eq!((map.map_type(), map.max_entries(), map.key_size(), map.value_size()), (1, 100, 4, 16));
    assert_eq!(object.license.to_bytes(), b"GPL");
    assert!(object.programs.contains_key("probe"));
}

#[test]
fn a_struct_behind_a_members_pointer_is_only_named() {
    let object = load(PROGRAM);
    assert!(btf(&object).id_by_type_name_kind("record", BtfKind::Struct).is_ok());
    assert!(btf(&object).id_by_type_name_kind("distant", BtfKind::Fwd).is_ok());
    assert!(btf(&object).id_by_type_name_kind("distant", BtfKind::Struct).is_err());
}

#[test]
fn lines_are_quoted_and_their_columns_clamped() {
    let object = load(PROGRAM);
    let function = object.functions.values().find(|function| function.name == "read_pid").unwrap();
    let [line] = &function.line_info.line_info[..] else { panic!("{:?}", function.line_info) };
    assert_eq!((line.insn_off, line.line_col), (0, 1 << 10 | 1023));
    let strings = btf(&object).to_bytes();
    assert!(strings.windows(12).any(|text| text == b"\0first line\0"));
}

#[test]
fn relocations_take_the_kernels_answers() {
    let mut object = load(PROGRAM);
    assert_eq!((answers(&object, "probe"), answers(&object, "read_pid")), (vec![61, 8, 1], vec![0]));
    let changes = [
        ("\"task\", size: 64", "\"task\", size: 256"),
        ("\"pid\", baseType: !1, size: 32, offset: 0", "\"pid\", baseType: !1, size: 32, offset: 96"),
        ("size: 3, offset: 32", "size: 3, offset: 133"),
        ("\"BUSY\", value: 1", "\"BUSY\", value: 44"),
    ];
    let kernel = load(&changes.iter().fold(PROGRAM.to_owned(), |text, (old, new)| text.replace(old, new)));
    object.relocate_btf(btf(&kernel)).unwrap();
    assert_eq!((answers(&object, "probe"), answers(&object, "read_pid")), (vec![56, 32, 44], vec![12]));
}

#[test]
fn instruction_numbers_go_on_into_subprograms() {
    let output = parse(PROGRAM).emit_object(&options("bpfel").instruction_lines(true)).unwrap();
    let object = Object::parse(&output.contents).unwrap();
    let first = object.functions.values().find(|function| function.name == "probe").unwrap().instructions.len();
    let notes = output.report.notes().collect::<String>();
    assert!(notes.contains(&format!("{first}-{}  read_pid  /src/probe.c:1:2000", first + 1)), "{notes}");
}
