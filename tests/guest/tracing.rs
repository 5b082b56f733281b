//! Writes an object with a tracing program of each kind, for `check.c` to attach in the guest.
//!
//! Each program leaves what it saw of a `read` in the array `seen`, at the index that `check.c` expects it at.

use chainsel::bpf::{BtfType, Function, Global, Helper, Hook, Kernel, Machine, Object};
use chainsel::ir::{Type, Value};
use chainsel::{Options, Result};
use object::{Object as _, ObjectSection};

fn note(p: &mut Function, seen: Global, index: u32, value: Value) {
    let (seen, value) = (p.global(seen), p.zext(Type::I64, value));
    let place = p.offset(seen, 8 * index);
    p.store(place, value);
}

fn finish(mut p: Function) -> Result<()> {
    let zero = p.int(Type::I32, 0);
    p.ret(&[zero]);
    p.finish()
}

fn add_probes(object: &mut Object, seen: Global) -> Result<()> {
    let hooks = [
        (Hook::Kprobe("vfs_read"), Some(2)),
        (Hook::Kretprobe("vfs_read"), None),
        (Hook::Uprobe("/init:read_some"), Some(1)),
        (Hook::Uretprobe("/init:read_some"), None),
        (Hook::Tracepoint("syscalls/sys_enter_read"), Some(2)),
        (Hook::Tracepoint("syscalls/sys_exit_read"), None),
        (Hook::Fexit("vfs_read"), Some(4)),
    ];
    for (index, (hook, argument)) in (0..).zip(hooks) {
        let mut p = object.program(&format!("probe{index}"), hook)?;
        let value = match argument {
            Some(argument) => p.argument(argument, Type::I32),
            None => p.return_value(Type::I32),
        };
        note(&mut p, seen, index, value);
        finish(p)?;
    }
    Ok(())
}

/// Fields, kernel functions and a callback.
fn add_fentry(object: &mut Object, seen: Global, kernel: &Kernel) -> Result<()> {
    let [find, release] = ["bpf_task_from_pid", "bpf_task_release"].map(|name| {
        let (params, result) = kernel.prototype(name)?;
        object.kernel_function(name, &params, &result)
    });
    let add_index = object.subprogram("add_index", &[BtfType::U64, BtfType::POINTER], &BtfType::I64)?;
    let mut f = object.define(add_index)?;
    let (index, total, go_on) = (f.param(0), f.param(1), f.int(Type::I64, 0));
    let so_far = f.load(Type::I64, total);
    let sum = f.add(so_far, index);
    f.store(total, sum);
    f.ret(&[go_on]);
    f.finish()?;

    let mut p = object.program("on_entry", Hook::Fentry("vfs_read"))?;
    let (file, task) = (p.argument(0, Type::PTR), p.helper(Helper::GET_CURRENT_TASK, &[]));
    let zero = p.int(Type::I64, 0);
    let args = [p.int(Type::I32, 100), p.address(add_index), p.on_stack(zero), zero];
    p.helper(Helper::LOOP, &args);
    let tgid = kernel.field("task_struct", "tgid")?;
    let values = [
        p.load_field(file, &kernel.field("file", "f_flags")?),
        p.field_exists(&kernel.field("file", "no_such_field")?),
        p.read_field(task, &tgid),
        p.load(Type::I64, args[2]),
    ];
    (7..).zip(values).for_each(|(index, value)| note(&mut p, seen, index, value));

    let (found, done, second_process) = (p.block(), p.block(), p.int(Type::I32, 2));
    let task = p.call(find?, &[second_process]);
    let exists = p.ne(task, 0);
    p.branch(exists, found, done);
    p.switch_to(found);
    let number = p.load_field(task, &tgid);
    note(&mut p, seen, 11, number);
    p.call(release?, &[task]);
    p.jump(done);
    p.switch_to(done);
    finish(p)
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let [_, types, output] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: guest_tracing OBJECT_WITH_BTF OUTPUT".into());
    };
    let types = std::fs::read(types)?;
    let kernel = Kernel::parse(object::File::parse(&*types)?.section_by_name(".BTF").ok_or("no BTF")?.data()?)?;
    let mut object = Object::new(Machine::X86_64, "GPL")?;
    let seen = object.global("seen", &BtfType::array(&BtfType::U64, 12)?, &[])?;
    add_probes(&mut object, seen)?;
    add_fentry(&mut object, seen, &kernel)?;
    let bytes = object.emit(&Options::new().verify(true))?.contents;
    assert_eq!(aya_obj::Object::parse(&bytes)?.programs.len(), 8);
    Ok(std::fs::write(output, bytes)?)
}
