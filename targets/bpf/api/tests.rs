//! Objects are read and relocated by aya, and run by rbpf.

use aya_obj::ProgramSection;
use aya_obj::btf::BtfKind::{DataSec, Func, Struct, Var};

use super::*;
use crate::ir::{Type, Value};

fn object() -> Object {
    Object::new(Machine::X86_64, "GPL").unwrap()
}

/// Adds a program that returns what `body` gives.
fn program(object: &mut Object, hook: Hook, body: impl FnOnce(&mut Function) -> Value) -> Result<()> {
    let mut p = object.program("probe", hook)?;
    let result = body(&mut p);
    p.ret(&[result]);
    p.finish()
}

fn load(object: Object) -> aya_obj::Object {
    aya_obj::Object::parse(&object.emit(&Options::new().verify(true)).unwrap().contents).unwrap()
}

fn run(loaded: &aya_obj::Object, context: &[u64]) -> i32 {
    fn probe_read(to: u64, length: u64, from: u64, _: u64, _: u64) -> u64 {
        // SAFETY: the test programs read fields of a buffer that the test holds, into their stack.
        unsafe { (to as *mut u8).copy_from(from as *const u8, length as usize) };
        0
    }
    let instructions = loaded.functions[&loaded.programs["probe"].function_key()].instructions.iter();
    let encode = |insn: &aya_obj::generated::bpf_insn| {
        rbpf::ebpf::Insn { opc: insn.code, dst: insn.dst_reg(), src: insn.src_reg(), off: insn.off, imm: insn.imm }
            .to_vec()
    };
    let code: Vec<u8> = instructions.flat_map(encode).collect();
    let mut context: Vec<u8> = context.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut machine = rbpf::EbpfVmRaw::new(Some(&code)).unwrap();
    machine.register_helper(113, probe_read).unwrap();
    machine.execute_program(&mut context).unwrap() as i32
}

#[test]
fn each_hook_finds_its_arguments() {
    let words: Vec<u64> = (0..21).collect();
    for (machine, hook, word) in [
        (Machine::X86_64, Hook::Kprobe("vfs_read"), 11),
        (Machine::X86_64, Hook::Uprobe("/bin/sh:main"), 11),
        (Machine::Arm64, Hook::Kprobe("vfs_read"), 3),
        (Machine::X86_64, Hook::Tracepoint("syscalls/sys_enter_openat"), 5),
        (Machine::X86_64, Hook::Fentry("vfs_read"), 3),
    ] {
        let mut object = Object::new(machine, "GPL").unwrap();
        program(&mut object, hook, |p| p.argument(3, Type::I32)).unwrap();
        assert_eq!(run(&load(object), &words), word, "{hook:?}");
    }
    let mut object = object();
    program(&mut object, Hook::Kretprobe("vfs_read"), |p| p.return_value(Type::I32)).unwrap();
    let loaded = load(object);
    assert!(matches!(loaded.programs["probe"].section, ProgramSection::KRetProbe));
    assert_eq!(run(&loaded, &words), 10);
}

#[test]
fn neighbouring_context_fields_are_stored_one_by_one() {
    let mut object = object();
    let body = |p: &mut Function| {
        let zero = p.int(Type::I32, 0);
        ["cb.0", "cb.1"].into_iter().for_each(|field| p.set_context_field(field, zero));
        p.context_field("hash")
    };
    program(&mut object, Hook::Classifier, body).unwrap();
    let listing = object.into_module().emit_assembly(&Options::new()).unwrap().contents;
    for access in ["*(u32 *)(r1 + 48) =", "*(u32 *)(r1 + 52) =", "= *(u32 *)(r1 + 68)"] {
        assert!(listing.contains(access), "{listing}");
    }
}

#[test]
fn a_setting_is_loaded_and_callbacks_and_kernel_functions_are_described() {
    let mut object = object();
    let rounds = object.setting("rounds", &BtfType::U32, &77u32.to_le_bytes()).unwrap();
    let (params, result) = Kernel::parse(&kernel_btf(0, 0)).unwrap().prototype("release").unwrap();
    let release = object.kernel_function("release", &params, &result).unwrap();
    let step = object.subprogram("step", &[BtfType::U64, BtfType::POINTER], &BtfType::I64).unwrap();
    let mut f = object.define(step).unwrap();
    let task = f.param(1);
    let go_on = f.int(Type::I64, 0);
    f.call(release, &[task]);
    f.ret(&[go_on]);
    f.finish().unwrap();
    let body = |p: &mut Function| {
        let rounds = p.global(rounds);
        let args = [p.load(Type::I32, rounds), p.address(step), p.int(Type::PTR, 0), p.int(Type::I64, 0)];
        p.helper(Helper::LOOP, &args);
        args[0]
    };
    program(&mut object, Hook::Xdp, body).unwrap();

    let loaded = load(object);
    let code = &loaded.functions[&loaded.programs["probe"].function_key()].instructions;
    assert!(code.iter().all(|insn| insn.imm != 77));
    let btf = loaded.btf.unwrap();
    for (name, kind) in [("step", Func), ("release", Func), (".ksyms", DataSec), ("task", Struct), ("rounds", Var)] {
        assert!(btf.id_by_type_name_kind(name, kind).is_ok(), "{name}");
    }
}

/// The BTF of this, with `padding` bytes first and `skipped` bits before the bitfield:
///
/// ```c
/// struct task { union { struct { pid_t id; int mood : 5; }; }; struct { int id; } group; };
/// void release(struct task *);
/// ```
fn kernel_btf(padding: u32, skipped: u32) -> Vec<u8> {
    let strings = "\0int\0pid_t\0task\0id\0mood\0group\0release\0";
    let name = |name: &str| strings.find(&format!("\0{name}\0")).unwrap() as u32 + 1;
    let info = |kind: u32, count: u32| kind << 24 | count;
    let types: [&[u32]; 9] = [
        &[name("int"), info(1, 0), 4, 1 << 24 | 32],
        &[name("pid_t"), info(8, 0), 1],
        &[0, 1 << 31 | info(4, 2), 8, name("id"), 2, 0, name("mood"), 1, 5 << 24 | (32 + skipped)],
        &[0, info(5, 1), 8, 0, 3, 0],
        &[0, info(4, 1), 4, name("id"), 1, 0],
        &[name("task"), info(4, 2), padding + 12, 0, 4, 8 * padding, name("group"), 5, 8 * padding + 64],
        &[0, info(2, 0), 6],
        &[0, info(13, 1), 0, 0, 7],
        &[name("release"), info(12, 1), 8],
    ];
    let size = 4 * types.concat().len() as u32;
    let words = [&[0x0001_eb9f, 24, 0, size, size, strings.len() as u32], &types.concat()[..]].concat();
    words.into_iter().flat_map(u32::to_le_bytes).chain(strings.bytes()).collect()
}

#[test]
fn fields_follow_the_kernel_that_they_are_loaded_into() {
    let kernel = Kernel::parse(&kernel_btf(0, 0)).unwrap();
    let other = aya_obj::btf::Btf::parse(&kernel_btf(8, 9), Default::default()).unwrap();
    let task: [i32; 5] = [1, 2, 300, (-3 & 31) << 9 | 7, 500];
    for (path, before, after) in [("id", 1, 300), ("mood", 2, -3), ("group.id", 300, 500)] {
        let mut object = object();
        let field = kernel.field("task", path).unwrap();
        let body = |p: &mut Function| {
            let task = p.argument(0, Type::PTR);
            p.read_field(task, &field)
        };
        program(&mut object, Hook::RawTracepoint("sched_switch"), body).unwrap();
        let mut loaded = load(object);
        assert_eq!(run(&loaded, &[task.as_ptr() as u64]), before, "{path}");
        loaded.relocate_btf(&other).unwrap();
        assert_eq!(run(&loaded, &[task.as_ptr() as u64]), after, "{path}");
    }
}

#[test]
fn damaged_btf_is_an_error_or_harmless() {
    let whole = kernel_btf(0, 0);
    assert!((0..whole.len()).all(|length| Kernel::parse(&whole[..length]).is_err()));
    for (at, byte) in (0..whole.len()).flat_map(|at| [0, 4, 6, 0xff].map(|byte| (at, byte))) {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        let Ok(kernel) = Kernel::parse(&bytes) else { continue };
        kernel.prototype("release").ok();
        for field in ["id", "mood", "group.id"].into_iter().filter_map(|path| kernel.field("task", path).ok()) {
            let body = |p: &mut Function| {
                let task = p.param(0);
                p.read_field(task, &field)
            };
            program(&mut object(), Hook::Xdp, body).ok();
        }
    }
}

#[test]
fn a_misuse_is_an_error_that_says_what() {
    let says = |error: Error, words: &str| assert!(error.to_string().contains(words), "{error}");
    says(program(&mut object(), Hook::Xdp, |p| p.argument(0, Type::I32)).unwrap_err(), "`argument`: this hook has no");
    says(program(&mut object(), Hook::Xdp, |p| p.context_field("mark")).unwrap_err(), "no field `mark`");
    says(program(&mut object(), Hook::SocketFilter, |p| p.packet().0).unwrap_err(), "cannot see its packet");
    says(object().map("my map", &Map::ring_buffer(4096)).unwrap_err(), "no C identifier");
    says(object().global("byte", &BtfType::U8, &[1, 2]).unwrap_err(), "cannot hold 2");
    says(Kernel::parse(&kernel_btf(0, 0)).unwrap().field("task", "id.id").unwrap_err(), "no field `id.id`");

    let mut object = object();
    let missing = object.subprogram("missing", &[], &BtfType::I32).unwrap();
    program(&mut object, Hook::Xdp, |p| p.call(missing, &[])).unwrap();
    says(object.emit(&Options::new()).unwrap_err(), "missing");
}
