//! Writes a tracer that counts one system call by process.
//!
//! ```text
//! cargo run --example syscall_counter counter.o
//! bpftool prog loadall counter.o /sys/fs/bpf/counter autoattach && bpftool map dump name counts
//! ```
//!
//! The call's number is the setting `traced`, which a loader may change; at first it is x86-64's `openat`. A process's
//! first call also puts its ID and name into the ring buffer `newcomers`. `tests/guest/run` tries it in a kernel.

use chainsel::Options;
use chainsel::bpf::{BtfType, Function, Helper, Hook, Machine, Map, Object};
use chainsel::ir::{Block, Ordering, RmwOp, Type, Value};

const OPENAT: u64 = 257;
const BPF_NOEXIST: u32 = 1;
const NAME_BYTES: u32 = 16;

fn tracer() -> chainsel::Result<Object> {
    let mut object = Object::new(Machine::X86_64, "Dual MIT/GPL")?;
    let traced = object.setting("traced", &BtfType::U64, &OPENAT.to_le_bytes())?;
    let counts = object.map("counts", &Map::hash(&BtfType::U32, &BtfType::U64, 4096))?;
    let newcomers = object.map("newcomers", &Map::ring_buffer(1 << 16))?;
    let name = BtfType::array(&BtfType::U8, NAME_BYTES)?;
    let newcomer = BtfType::structure("newcomer", &[("process", BtfType::U32), ("name", name)])?;

    // The tracepoint's arguments are the registers and the call's number.
    let mut p = object.program("count_calls", Hook::RawTracepoint("sys_enter"))?;
    let (first, count, done) = (p.block(), p.block(), p.block());
    let (number, traced) = (p.argument(1, Type::I64), p.global(traced));
    let traced = p.load(Type::I64, traced);
    let is_traced = p.eq(number, traced);
    go_on_if(&mut p, is_traced, done);

    let ids = p.helper(Helper::GET_CURRENT_PID_TGID, &[]);
    let process = p.lshr(ids, 32);
    let process = p.trunc(Type::I32, process);
    let (counts, key, zero) = (p.address(counts), p.on_stack(process), p.int(Type::I64, 0));
    // Of several threads that make their first call at once, only one adds the entry.
    let args = [counts, key, p.on_stack(zero), p.int(Type::I64, BPF_NOEXIST)];
    let status = p.helper(Helper::MAP_UPDATE_ELEM, &args);
    let was_added = p.eq(status, 0);
    p.branch(was_added, first, count);

    p.switch_to(first);
    let args = [p.address(newcomers), p.int(Type::I64, newcomer.size()), zero];
    let event = p.helper(Helper::RINGBUF_RESERVE, &args);
    let has_room = p.ne(event, 0);
    go_on_if(&mut p, has_room, count);
    p.store(event, process);
    let args = [p.offset(event, newcomer.offset_of("name")?), p.int(Type::I32, NAME_BYTES)];
    p.helper(Helper::GET_CURRENT_COMM, &args);
    p.helper(Helper::RINGBUF_SUBMIT, &[event, zero]);
    p.jump(count);

    p.switch_to(count);
    let counter = p.helper(Helper::MAP_LOOKUP_ELEM, &[counts, key]);
    let exists = p.ne(counter, 0);
    go_on_if(&mut p, exists, done);
    let one = p.int(Type::I64, 1);
    p.atomic_rmw(RmwOp::Add, counter, one, Ordering::Relaxed);
    p.jump(done);

    p.switch_to(done);
    let nothing = p.int(Type::I32, 0);
    p.ret(&[nothing]);
    p.finish()?;
    Ok(object)
}

fn go_on_if(p: &mut Function, condition: Value, otherwise: Block) {
    let next = p.block();
    p.branch(condition, next, otherwise);
    p.switch_to(next);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: syscall_counter OUTPUT")?;
    Ok(std::fs::write(path, tracer()?.emit(&Options::new())?.contents)?)
}

#[test]
fn a_loader_finds_the_program_its_maps_and_its_setting() {
    let bytes = tracer().unwrap().emit(&Options::new().verify(true)).unwrap().contents;
    let object = aya_obj::Object::parse(&bytes).unwrap();
    assert!(matches!(object.programs["count_calls"].section, aya_obj::ProgramSection::RawTracePoint));
    let shape = |name: &str| {
        let map = &object.maps[name];
        [map.map_type(), map.key_size(), map.value_size(), map.max_entries()]
    };
    assert_eq!([shape("counts"), shape("newcomers")], [[1, 4, 8, 4096], [27, 0, 0, 1 << 16]]);
    assert_eq!(object.maps[".rodata"].data(), OPENAT.to_le_bytes());
}
