//! Runs each x86-64 row on this CPU, as the compiler's own emitter writes it, and holds it against its columns.
//!
//! Registers, flags and memory start out random. Results and flags must be as the row means them, and whatever the row
//! does not claim must be as it was. Each row runs in a child process, so that a fault names its row.

use std::sync::Arc;

use quickcheck::{Arbitrary, Gen};

use super::meaning::Value;
use super::memory::Memory;
use super::obligation::{Case, Obligation, announce, discharge_all};
use super::rows::{self, FLAGS, Flags};
use super::solver::{Bv, Query};
use super::tables::features::Features;
use super::tables::instructions::{Bank, Flags as FlagsColumn, Machine, Role, Row};
use super::tables::term::Term;
use crate::ir::{Attributes, Function, Module, Symbol, SymbolKind, Type};
use crate::machine::{Address, Arg, Body, Class, FrameSlot, Inst, MachineBlock, Reg, RegSet};
use crate::targets::x86_64::avx512::evex;
use crate::targets::x86_64::table::{TABLES, row};
use crate::{Context, Options, targets};

const TRIALS: usize = 16;
/// A row that needs AVX-512 mostly has many lanes, each of which is a trial of its own.
const EVEX_TRIALS: usize = 4;
/// The bytes of memory that a row may access.
const WINDOW: usize = 64;
const STACK_POINTER: u32 = 4;
/// The place of each of `FLAGS` in the flags register.
const FLAG_BITS: [u32; 5] = [0, 2, 6, 7, 11];
const NUMBERS: [i64; 10] = [0, 1, -1, 7, 31, 33, 0x80, 0xffff, i32::MIN as i64, i64::MIN];
const FLOATS: [f64; 8] = [0.0, -0.0, 1.0, -2.5, 0.5, 1e18, f64::INFINITY, f64::NAN];

#[derive(Clone, Copy, PartialEq)]
#[repr(C, align(64))]
struct State {
    vectors: [[u8; 64]; 32],
    integers: [u64; 16],
    memory: [u8; 2 * WINDOW],
    masks: [u64; 8],
    /// The x87's flat registers, which the code itself loads and stores.
    extended: [[u8; 16]; 7],
    flags: u64,
}

/// One trial, in memory that the child process shares and may run.
#[repr(C)]
struct Trial {
    state: State,
    has_avx512: bool,
    code: [u8; 256],
}

impl Trial {
    fn load(&mut self, inst: Inst, row: &Row, state: State) -> Result<(), String> {
        let code = encode(inst, row).map_err(|error| error.to_string())?;
        self.code[..code.len()].copy_from_slice(&code);
        self.state = state;
        self.has_avx512 = has_avx512();
        Ok(())
    }
}

impl State {
    fn register(&self, reg: Reg) -> Vec<u8> {
        let number = usize::from(reg.number());
        match reg.class() {
            Class::Int => self.integers[number].to_le_bytes().to_vec(),
            Class::Float => self.vectors[number].to_vec(),
            Class::Stack => self.extended[number].to_vec(),
            Class::Mask => u128::from(self.masks[number]).to_le_bytes().to_vec(),
        }
    }

    fn flags(&self) -> Flags {
        FLAGS.iter().zip(FLAG_BITS).map(|(&flag, bit)| (flag.into(), Bv::number(1, self.flags as i64 >> bit))).collect()
    }
}

fn word(source: &mut Gen) -> u64 {
    let number = *source.choose(&NUMBERS).unwrap() as u64;
    let float = *source.choose(&FLOATS).unwrap();
    let noise = u64::from_le_bytes([(); 8].map(|()| u8::arbitrary(source)));
    let single = u64::from((float as f32).to_bits());
    *source
        .choose(&[
            number,
            number,
            number.wrapping_sub(1),
            noise,
            noise << 16 | number & 0xffff,
            float.to_bits(),
            single << 32 | single,
        ])
        .unwrap()
}

fn bytes(source: &mut Gen, length: usize) -> Vec<u8> {
    (0..length / 8).flat_map(|_| word(source).to_le_bytes()).collect()
}

/// A well-formed `x86_fp80`. Memory is compared bit by bit, so a row that stores gets no NaN to round.
fn extended(source: &mut Gen, row: &Row) -> [u8; 16] {
    let double = Some(f64::from_bits(word(source))).filter(|it| !it.is_nan() || !row.has("effect")).unwrap_or(2.5);
    let widened =
        crate::ir::eval::value(crate::ir::Op::FpExt, Type::F80, &[(Type::F64, &double.to_le_bytes())], &[], false);
    let mut bytes = [0; 16];
    bytes[..10].copy_from_slice(&widened.unwrap());
    bytes
}

/// An instruction with random operands, and a state for it. `memory` is where the state's memory will be.
fn choose(source: &mut Gen, machine: &Machine, row: &Row, memory: u64) -> (Inst, State) {
    let meanings = format!("{:?} {:?}", row.means, row.flags);
    let mut state = State {
        vectors: [(); 32].map(|()| bytes(source, 64).try_into().unwrap()),
        extended: [(); 7].map(|()| extended(source, row)),
        integers: [(); 16].map(|()| word(source)),
        memory: bytes(source, 2 * WINDOW).try_into().unwrap(),
        masks: [(); 8].map(|()| u64::from_le_bytes([(); 8].map(|()| u8::arbitrary(source)))),
        flags: u64::arbitrary(source) & FLAG_BITS.iter().map(|bit| 1 << bit).sum::<u64>(),
    };
    // Every other trial of a row on floats has eighths in all lanes, which tell the ways of rounding apart.
    if let Some(float) = ["f64", "f32"].into_iter().find(|float| meanings.contains(float))
        && bool::arbitrary(source)
    {
        for lane in state.vectors.as_flattened_mut().chunks_mut(if float == "f64" { 8 } else { 4 }) {
            let eighths = f32::from(u8::arbitrary(source) as i8) / 8.0;
            match lane.len() {
                8 => lane.copy_from_slice(&f64::from(eighths).to_le_bytes()),
                _ => lane.copy_from_slice(&eighths.to_le_bytes()),
            }
        }
    }
    let mut taken = row
        .operands
        .iter()
        .filter_map(|it| it.fixed)
        .fold(row.clobbers | 1 << STACK_POINTER, |set, reg| set | 1 << reg);
    let mut inst = Inst::new(machine.row(&row.name).unwrap().0 as u16, crate::ir::Value(0));
    // In half of the trials, a row may have the registers that give it an EVEX prefix.
    let is_high = has_avx512() && bool::arbitrary(source) && evex::reach(inst.row).contains(Reg(63));
    let mut fresh = |source: &mut Gen, bank: Bank| {
        let all = match bank {
            Bank::Int => 0..16,
            Bank::Float => 32..if is_high { 64 } else { 48 },
            Bank::Mask => 65..72,
            Bank::Stack => 96..103,
        };
        let reg = *source.choose(&all.filter(|reg| taken >> reg & 1 == 0).collect::<Vec<_>>()).unwrap();
        taken |= 1 << reg;
        Reg(reg)
    };
    // Meanings round to the nearest, which is both the current mode and the first that can be named.
    inst.number = if row.name.contains("_r.") { *source.choose(&[4, 8]).unwrap() } else { word(source) as i64 };
    inst.code = u8::arbitrary(source) % 16;
    inst.address = Address::of(fresh(source, Bank::Int), 8);
    state.integers[inst.address.base.0 as usize] = memory - 8 + if row.has("aligned") { 0 } else { 3 };
    for (index, operand) in row.operands.iter().enumerate() {
        let Some(class) = operand.class else {
            continue;
        };
        if !(operand.memory.is_none() || bool::arbitrary(source)) {
            continue;
        }
        inst.regs[index] = operand.fixed.map_or_else(|| fresh(source, class.bank), Reg);
    }
    let tied = row.operands.iter().any(|operand| operand.tied.is_some());
    for (index, result) in row.operands.iter().enumerate().filter(|(_, it)| it.role == Role::Def && it.fixed.is_none())
    {
        // The allocator may give a result the register of an input that is not read late.
        let shares = |at: &usize| {
            row.operands[*at].role == Role::Use
                && inst.regs[*at].is_some()
                && inst.regs[*at].class() == inst.regs[index].class()
        };
        // But it never gives two results one register.
        let is_first = row.operands[..index].iter().all(|operand| !operand.is_result());
        let shared =
            if !tied && is_first && bool::arbitrary(source) { (0..row.operands.len()).rfind(shares) } else { None };
        inst.regs[index] = inst.regs[result.tied.or(shared).unwrap_or(index)];
    }
    let inputs: Vec<Reg> = (0..row.operands.len())
        .filter(|&at| !row.operands[at].is_result() && inst.regs[at].is_some())
        .map(|at| inst.regs[at])
        .collect();
    if let [Reg(a @ 0..32), Reg(b @ 0..32), ..] = inputs[..]
        && u8::arbitrary(source).is_multiple_of(4)
    {
        state.integers[b as usize] = state.integers[a as usize];
    }
    // A division may trap on 0 and -1, so its divisor has bit 1 set and bit 2 clear.
    if ["\"udiv", "\"sdiv", "\"urem", "\"srem"].iter().any(|op| meanings.contains(op)) {
        state.memory[3] = state.memory[3] & !4 | 2;
        for reg in inputs.iter().skip(1) {
            state.integers[reg.0 as usize] = state.integers[reg.0 as usize] & !4 | 2;
        }
    }
    // A gather's or scatter's indices are from -1 to 2, and its base is one step into the memory.
    if let Some(widths) = ["vpgather", "vpscatter"].iter().find_map(|stem| row.name.strip_prefix(stem))
        && let [base, indices, ..] = inputs[..]
    {
        inst.number = 1 << (u8::arbitrary(source) % 4);
        state.integers[base.0 as usize] = memory + 3 + inst.number as u64;
        let size = if widths.starts_with('q') { 8 } else { 4 };
        for index in state.vectors[usize::from(indices.number())].chunks_mut(size) {
            index.copy_from_slice(&(i64::from(u8::arbitrary(source) % 4) - 1).to_le_bytes()[..size]);
        }
    }
    (inst, state)
}

fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vl")
}

/// The instruction, between the loads of its x87 inputs from the state and the store of its result there.
fn with_x87_operands(inst: Inst, row: &Row) -> Vec<Inst> {
    let skew = if row.has("aligned") { 0 } else { 3 };
    let start = std::mem::offset_of!(State, extended) as i32 - std::mem::offset_of!(State, memory) as i32 - skew;
    let mut insts = vec![inst];
    for (operand, reg) in
        row.operands.iter().zip(inst.regs).filter(|(_, reg)| reg.is_some() && reg.class() == Class::Stack)
    {
        let place = Arg::Address(inst.address.plus(start + 16 * i32::from(reg.number())));
        if operand.is_result() {
            insts.push(Inst::with(row::STORE_X87, &[place, Arg::Reg(reg)], inst.source));
        } else {
            insts.insert(0, Inst::with(row::LOAD_X87, &[Arg::Reg(reg), place], inst.source));
        }
    }
    insts
}

/// The instruction and a return. The frame for a scratch operand is in the red zone, so no flags are touched.
fn encode(inst: Inst, row: &Row) -> crate::Result<Vec<u8>> {
    let mut module = Module::default();
    let options = Options::default().cpu(if has_avx512() { "x86-64-v4" } else { "x86-64-v3" });
    let kind = SymbolKind::Function { signature: Arc::default(), attributes: Attributes::empty(), defined: true };
    let mut function = Function::new(module.symbols.push(Symbol::new(b"row", kind)), Arc::default());
    let source = function.append(Function::ENTRY, crate::ir::Op::Return, Type::VOID, &[], function.origin);
    let mut body = Body {
        rows: TABLES.rows,
        codes: TABLES.codes,
        insts: [with_x87_operands(inst, row), vec![Inst::new(row::RET, source)]].concat(),
        has_class: Class::ALL.map(|class| class == Class::Stack),
        usable: RegSet(u128::MAX),
        ..Body::default()
    };
    body.order.push(body.blocks.push(MachineBlock { end: body.insts.len() as u32, ..MachineBlock::default() }));
    let has_scratch = row.operands.iter().any(|operand| operand.role == Role::Scratch);
    body.scratch = has_scratch.then(|| body.slots.push(FrameSlot { size: 32, align_log2: 4, used: true }));
    let target = targets::choose(&module, &options)?;
    let mut cx = Context::new(&module, &options, &*target);
    cx.features = target.features(&options, &function)?;
    Ok(target.emit(&function, &mut body, &mut cx)?.bytes)
}

/// Loads the state, calls the code and stores the state.
#[unsafe(naked)]
unsafe extern "sysv64" fn enter(trial: *mut Trial) {
    std::arch::naked_asm!(
        ".irp reg, rbx, rbp, r12, r13, r14, r15, rdi", "push \\reg", ".endr",
        "lea rax, [rdi + {code}]", "push rax", "push rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vmovups ymm\\n, [rdi + 64 * \\n]", ".endr",
        "cmp byte ptr [rdi + {has_avx512}], 0", "je 2f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vmovups zmm\\n, [rdi + 64 * \\n]", ".endr",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "vmovups zmm\\n, [rdi + 64 * \\n]", ".endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "kmovq k\\n, [rdi + {masks} + 8 * \\n]", ".endr",
        "2:",
        "push qword ptr [rdi + {flags}]", "popfq",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "mov r\\n, [rdi + {integers} + 8 * \\n]", ".endr",
        "mov rax, [rdi + {integers}]", "mov rcx, [rdi + {integers} + 8]", "mov rdx, [rdi + {integers} + 16]",
        "mov rbx, [rdi + {integers} + 24]", "mov rbp, [rdi + {integers} + 40]", "mov rsi, [rdi + {integers} + 48]",
        "mov rdi, [rdi + {integers} + 56]",
        "call qword ptr [rsp]",
        "xchg rdi, [rsp + 16]",
        "pushfq", "pop qword ptr [rdi + {flags}]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vmovups [rdi + 64 * \\n], ymm\\n", ".endr",
        "cmp byte ptr [rdi + {has_avx512}], 0", "je 3f",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vmovups [rdi + 64 * \\n], zmm\\n", ".endr",
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "vmovups [rdi + 64 * \\n], zmm\\n", ".endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "kmovq [rdi + {masks} + 8 * \\n], k\\n", ".endr",
        "3:",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "mov [rdi + {integers} + 8 * \\n], r\\n", ".endr",
        "mov [rdi + {integers}], rax", "mov [rdi + {integers} + 8], rcx", "mov [rdi + {integers} + 16], rdx",
        "mov [rdi + {integers} + 24], rbx", "mov [rdi + {integers} + 40], rbp", "mov [rdi + {integers} + 48], rsi",
        "add rsp, 16", "pop qword ptr [rdi + {integers} + 56]",
        ".irp reg, r15, r14, r13, r12, rbp, rbx", "pop \\reg", ".endr",
        "ret",
        code = const std::mem::offset_of!(Trial, code),
        has_avx512 = const std::mem::offset_of!(Trial, has_avx512),
        masks = const std::mem::offset_of!(State, masks),
        flags = const std::mem::offset_of!(State, flags),
        integers = const std::mem::offset_of!(State, integers),
    )
}

fn run_in_child(trials: &mut [Trial]) -> Result<(), String> {
    let mut status = 0;
    // SAFETY: the child runs only the rows' code, on memory of its trials, and exits without touching a lock.
    unsafe {
        match libc::fork() {
            0 => {
                trials.iter_mut().for_each(|trial| enter(trial));
                libc::_exit(0)
            }
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    if status == 0 { Ok(()) } else { Err(format!("it ends with signal {}", libc::WTERMSIG(status))) }
}

/// Fails if something changed that the row does not claim, and else gives the claim that the rest is as it means.
fn compare(
    query: &mut Query,
    machine: &Machine,
    row: &Row,
    inst: &Inst,
    before: &State,
    after: &State,
) -> Result<Bv, String> {
    let results: Vec<_> =
        (0..row.operands.len()).filter(|&at| row.operands[at].is_result()).map(|at| inst.regs[at]).collect();
    let mut kept =
        (0..16).chain(32..72).map(Reg).filter(|reg| !results.contains(reg) && row.clobbers >> reg.0 & 1 == 0);
    if let Some(reg) = kept.find(|&reg| before.register(reg) != after.register(reg)) {
        return Err(format!("{inst:?} changes {reg:?}"));
    }
    if matches!(row.flags, FlagsColumn::Kept) && before.flags() != after.flags() {
        return Err("it changes the flags".into());
    }
    let address = before.integers[inst.address.base.0 as usize] + 8;
    let skew = address as usize % 64;
    let mut memory = Memory::holding(query, address, &before.memory[skew..][..WINDOW]);
    let mut inputs = Vec::new();
    for (operand, reg) in
        row.operands.iter().zip(inst.regs).filter(|(it, _)| !it.is_result() && it.role != Role::Scratch)
    {
        inputs.push(match operand.role {
            Role::Address => Bv::number(64, address as i64),
            Role::Number => Bv::number(64, inst.number),
            Role::Code => rows::holds(query, &machine.codes[usize::from(inst.code)], &before.flags())?,
            _ if reg.is_some() => Bv::bytes(rows::register_bits(operand), &before.register(reg)),
            _ => {
                let mut bytes = before.memory[skew..][..operand.memory.unwrap_or(0) as usize / 8].to_vec();
                bytes.resize(rows::register_bits(operand) as usize / 8, 0);
                Bv::bytes(rows::register_bits(operand), &bytes)
            }
        });
    }
    let effects = rows::effects(query, &mut memory, row, &inputs, &before.flags())?;
    let mut claims: Vec<Bv> = effects.flags.iter().map(|(flag, bit)| bit.equals(&after.flags()[flag])).collect();
    for (&index, (value, picks_nan)) in &effects.results {
        let found = Value { ty: value.ty, bits: Bv::bytes(value.ty.bits(), &after.register(inst.regs[index])) };
        claims.push(if *picks_nan { value.same_number(&found) } else { value.bits.equals(&found.bits) });
    }
    for (at, (operand, reg)) in
        row.operands.iter().zip(inst.regs).filter(|(operand, _)| operand.is_result()).enumerate()
    {
        let is_half = operand.class.is_some_and(|class| class.bank == Bank::Int && class.bits == 32);
        let zeroes = row.zeroes.filter(|_| at == 0).or(is_half.then_some(32));
        if zeroes.is_some_and(|zeroes| after.integers[reg.0 as usize] >> zeroes != 0) {
            return Err(format!("it leaves {:#x} in `{}`", after.integers[reg.0 as usize], operand.name));
        }
    }
    let written = skew..skew + if memory.bytes_written() > 0 { WINDOW } else { 0 };
    if (0..before.memory.len()).any(|at| !written.contains(&at) && before.memory[at] != after.memory[at]) {
        return Err("it changes other memory".into());
    }
    if !written.is_empty() {
        // One unknown offset stands for all, since each byte's formula has every write in it.
        let offset = query.unknown("offset", WINDOW.ilog2());
        let found = Bv::bytes(8 * WINDOW as u32, &after.memory[skew..][..WINDOW]);
        let byte = found.op("lshr", &offset.resize(found.width, false).op("shl", &found.like(3))).slice(0, 8);
        let place = Bv::number(64, address as i64).op("add", &offset.resize(64, false));
        claims.push(memory.byte(&place).equals(&byte));
    }
    Ok(effects.specified.implies(&Bv::all(claims)))
}

/// A case that fails shows the first trial that does, with its inputs.
fn test_row(machine: &Machine, row: &Row, trials: &mut [Trial]) -> Result<Vec<Case>, String> {
    let mut source = Gen::from_size_and_seed(100, fxhash::hash64(&row.name));
    let mut query = Query::default();
    let mut chosen = Vec::new();
    let trials = &mut trials[..if row.position.file.contains("avx512-") { EVEX_TRIALS } else { TRIALS }];
    for trial in trials.iter_mut() {
        let (inst, state) = choose(&mut source, machine, row, trial.state.memory.as_ptr() as u64);
        trial.load(inst, row, state)?;
        chosen.push((inst, state));
    }
    run_in_child(trials)?;
    let mut cases = Vec::new();
    for ((inst, before), trial) in chosen.iter().zip(trials) {
        let claim = compare(&mut query, machine, row, inst, before, &trial.state)?;
        let hex =
            |state: &State, reg| state.register(reg).iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>();
        let operands = row.operands.iter().zip(inst.regs).map(|(operand, reg)| match operand.role {
            _ if reg.is_some() => {
                format!("{}={}", operand.name, hex(if operand.is_result() { &trial.state } else { before }, reg))
            }
            Role::Number => format!("{}={:#x}", operand.name, inst.number),
            _ => operand.name.clone(),
        });
        cases.push(Case::new(operands.collect::<Vec<_>>().join(","), std::mem::take(&mut query), claim));
    }
    // A row without a meaning has had all its checks.
    cases.truncate(if row.means.is_empty() && !matches!(row.flags, FlagsColumn::Of(_)) { 0 } else { TRIALS });
    Ok(cases)
}

fn shared_trials() -> &'static mut [Trial] {
    let has = [is_x86_feature_detected!("avx2"), is_x86_feature_detected!("bmi2"), is_x86_feature_detected!("fma")];
    assert_eq!(has, [true; 3], "testing the rows needs an x86-64-v3 CPU");
    let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: the mapping is new, large enough and never unmapped, and zeros are a valid `Trial`.
    unsafe {
        let length = TRIALS * size_of::<Trial>();
        let sharing = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        let start = libc::mmap(std::ptr::null_mut(), length, protection, sharing, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(start.cast::<Trial>(), TRIALS)
    }
}

/// A test of whether this CPU has all that a row needs. It is announced what it lacks.
fn runs_here() -> impl Fn(&&Row) -> bool {
    let features = Features::read(&super::entries("targets/x86_64/tables")).unwrap();
    let extras = [
        ("sha", is_x86_feature_detected!("sha")),
        ("aes", is_x86_feature_detected!("aes")),
        ("pclmul", is_x86_feature_detected!("pclmulqdq")),
        ("avx512f", has_avx512()),
        ("avx512vnni", is_x86_feature_detected!("avx512vnni")),
        ("avx512ifma", is_x86_feature_detected!("avx512ifma")),
        ("avx512vbmi", is_x86_feature_detected!("avx512vbmi")),
        ("avx512vbmi2", is_x86_feature_detected!("avx512vbmi2")),
        ("avx512bitalg", is_x86_feature_detected!("avx512bitalg")),
        ("avx512vpopcntdq", is_x86_feature_detected!("avx512vpopcntdq")),
    ];
    let lacking: Vec<&str> = extras.iter().filter(|(_, has)| !has).map(|&(name, _)| name).collect();
    lacking.iter().for_each(|name| announce(&format!("this CPU lacks `{name}`, whose rows are skipped\n")));
    move |row| lacking.iter().all(|name| row.needs & features.bit(name, &row.position).unwrap() == 0)
}

/// A twin means what its row does, in the lanes that are on. So the two are run from one state, and need no solver.
#[test]
fn masked_twins_differ_only_where_the_mask_is_off() {
    if !has_avx512() {
        return announce("this CPU lacks AVX-512, so the masked twins are skipped\n");
    }
    let machine = super::machine("x86_64");
    let trials = shared_trials();
    let runs_here = runs_here();
    for twin in machine.rows.iter().filter(|row| row.twin_of.is_some()).filter(runs_here) {
        let (number, row) = machine.row(twin.twin_of.as_ref().unwrap()).unwrap();
        let mut source = Gen::from_size_and_seed(100, fxhash::hash64(&twin.name));
        let mut chosen = Vec::new();
        for [masked, plain] in trials[..2 * EVEX_TRIALS].as_chunks_mut().0 {
            // Both read the memory of the first.
            let (inst, state) = choose(&mut source, &machine, twin, masked.state.memory.as_ptr() as u64);
            masked.load(inst, twin, state).unwrap();
            plain.load(Inst { row: number as u16, ..inst }, row, state).unwrap();
            chosen.push((inst, state));
        }
        run_in_child(&mut trials[..2 * EVEX_TRIALS]).unwrap();
        for ((inst, before), [masked, plain]) in chosen.iter().zip(trials.as_chunks().0) {
            let mask = before.masks[usize::from(inst.regs[row.operands.len()].number())];
            let [old, whole, found] = [before, &plain.state, &masked.state].map(|state| state.register(inst.regs[0]));
            let bit = |bytes: &[u8], at: u32| bytes[at as usize / 8] >> (at % 8) & 1 != 0;
            for at in 0..row.operands[0].class.unwrap().bits {
                let is_on = mask >> (at / row.mask_bits) & 1 != 0;
                let expected = if is_on { bit(&whole, at) } else { twin.name.ends_with(".merge") && bit(&old, at) };
                assert_eq!(bit(&found, at), expected, "bit {at} of `{}`, as {inst:?}", twin.name);
            }
        }
    }
}

#[test]
fn x86_64_rows_mean_what_this_cpu_does() {
    let machine = super::machine("x86_64");
    let trials = shared_trials();
    // Calls, jumps and their kin cannot run alone, and have no meaning to test.
    let is_store = |(_, term): &(_, Term)| matches!(term, Term::Node { op, .. } if op.ends_with("store"));
    let can_run = |row: &&Row| {
        if row.has("effect") {
            row.means.iter().any(is_store)
        } else {
            !row.has("custom") || !row.means.is_empty() || matches!(row.flags, FlagsColumn::Of(_))
        }
    };
    let rows = machine.rows.iter().filter(|row| row.twin_of.is_none());
    let tested = rows.filter(can_run).filter(runs_here()).map(|row| (row, test_row(&machine, row, trials)));
    let open = tested.filter(|(_, cases)| !cases.as_ref().is_ok_and(Vec::is_empty));
    discharge_all("x86_64-cpu", open.map(|(row, cases)| Obligation::new(&row.name, &row.position, cases)).collect());
}

#[test]
fn vector_rows_have_meanings() {
    let machine = super::machine("x86_64");
    let rows = machine.rows.iter().filter(|row| row.position.file.contains("vector-") && row.means.is_empty());
    let rows = rows.filter(|row| row.twin_of.is_none() && !matches!(row.flags, FlagsColumn::Of(_)));
    let stems: std::collections::BTreeSet<_> = rows.filter_map(|row| row.name.split('.').next()).collect();
    let approximations = ["rcpps", "rcpss", "rsqrtps", "rsqrtss"];
    let on_cpu_state = ["clflush", "ldmxcsr", "lfence", "mfence", "pause", "rdtsc", "sfence", "stmxcsr", "xgetbv"];
    assert_eq!(stems, approximations.into_iter().chain(on_cpu_state).collect());
}

#[test]
fn avx512_rows_have_meanings() {
    let machine = super::machine("x86_64");
    let rows = machine.rows.iter().filter(|row| row.position.file.contains("avx512-") && row.twin_of.is_none());
    let excused = [
        "keep",
        "vgetexp",
        "vgetmant",
        "vrcp14",
        "vrsqrt14",
        "vreduce",
        "vrndscale",
        "vrange",
        "vfixupimm",
        "vfpclass",
        "vscalef",
    ];
    for row in rows {
        assert_eq!(row.means.is_empty(), excused.iter().any(|stem| row.name.starts_with(stem)), "{}", row.name);
    }
}

#[test]
fn wrong_meanings_are_refuted() {
    let machine = super::machine("x86_64");
    let trials = shared_trials();
    let row = |name: &str| machine.row(name).unwrap().1;
    for (name, other) in [
        ("packuswb.ymm", "packsswb.ymm"),
        ("pshuflw.sse", "pshufhw.sse"),
        ("minps.vex", "maxps.vex"),
        ("cvttpd2dq.vex", "cvtpd2dq.vex"),
        ("pcmpistris.vex", "pcmpistriz.vex"),
        ("vpgatherdd.vex", "vpgatherqq.vex"),
        ("store_low64.sse", "store_high64.sse"),
    ] {
        let wrong = Row { means: row(other).means.clone(), ..row(name).clone() };
        let outcome = Obligation::new(name, other, test_row(&machine, &wrong, trials)).discharge();
        assert!(outcome.as_ref().is_err_and(|error| error.starts_with("wrong at")), "{name}: {outcome:?}");
    }
}
