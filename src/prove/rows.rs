//! What one instruction does, by its `means` and `flags` columns, and proofs of its other columns from those.

use std::collections::BTreeMap;

use super::arithmetic::evaluate;
use super::lanes::{self, Lanes};
use super::meaning::{self, Value};
use super::memory::Memory;
use super::obligation::{Case, Obligation, discharge_all};
use super::solver::{Bv, Query};
use super::tables::instructions::{Bank, Code, Flags as FlagsColumn, Machine, Operand, Role, Row};
use super::tables::term::Term;
use super::terms::{Result, Terms};
use crate::ir::Type;

/// The flags by name. One that is missing may hold anything.
pub type Flags = BTreeMap<String, Bv>;
pub const FLAGS: [&str; 5] = ["cf", "pf", "zf", "sf", "of"];

pub const VECTOR_BITS: u32 = 512;
/// More than there are, so that a register's width tells its class.
pub const MASK_BITS: u32 = 128;

pub struct Effects {
    /// What the low bits of a result hold, by the number of its operand, and whether its NaNs are left open.
    pub results: BTreeMap<usize, (Value, bool)>,
    pub flags: Flags,
    /// Whether the results are specified for these inputs.
    pub specified: Bv,
}

pub fn unknown_flags(query: &mut Query) -> Flags {
    FLAGS.map(|flag| (flag.to_owned(), query.unknown("", 1))).into()
}

/// The width of the whole register that holds an operand.
pub fn register_bits(operand: &Operand) -> u32 {
    match operand.class.map(|class| class.bank) {
        Some(Bank::Float) => VECTOR_BITS,
        Some(Bank::Mask) => MASK_BITS,
        Some(Bank::Stack) => Type::F80.bits(),
        _ => 64,
    }
}

/// A register whose low bits are these, and whose others hold anything.
pub fn in_register(query: &mut Query, bits: &Bv, width: u32) -> Bv {
    let above = (bits.width < width).then(|| query.unknown("", width - bits.width));
    query.share(Bv::join([bits.resize(bits.width.min(width), false)].into_iter().chain(above)))
}

pub fn holds(query: &mut Query, code: &Code, flags: &Flags) -> Result<Bv> {
    let mut memory = Memory::holding(query, 0, &[0]);
    let mut terms = Terms::new(query, &mut memory);
    terms.operands = flags.clone();
    Ok(evaluate(&mut terms, code.means.as_ref().ok_or(format!("code `{}` has no meaning", code.name))?)?
        .is_zero()
        .not())
}

/// `inputs` are whole registers, addresses, numbers and truth values. Every meaning reads memory as it was before.
pub fn effects(query: &mut Query, memory: &mut Memory, row: &Row, inputs: &[Bv], flags: &Flags) -> Result<Effects> {
    let mut terms = Terms::new(query, memory);
    terms.operands = flags.clone();
    for (operand, bits) in row.inputs().zip(inputs) {
        terms
            .operands
            .insert(operand.name.clone(), bits.slice(0, operand.class.map_or(bits.width, |class| class.bits)));
    }
    let flags = match &row.flags {
        FlagsColumn::Kept => flags.clone(),
        FlagsColumn::Undefined => Flags::new(),
        FlagsColumn::Of(term) => flags_of(&mut terms, term)?,
    };
    let is_store = |term: &Term| matches!(term, Term::Node { op, .. } if op.ends_with("store"));
    let mut results = BTreeMap::new();
    for (name, term) in row.means.iter().filter(|(_, term)| !is_store(term)) {
        // The meaning of a branch is whether it is taken.
        if row.has("branch") {
            results.insert(0, (terms.value(term, Some(Type::I1))?, false));
            continue;
        }
        let is_meant = |operand: &Operand| name.as_ref().map_or(operand.is_result(), |name| *name == operand.name);
        let index = row.operands.iter().position(is_meant).ok_or("a meaning is of no result")?;
        let whole = row.operands[index].class.map(|class| Type::int(class.bits));
        let value = Lanes::new(&mut terms, row, inputs).value(term, whole)?;
        results.insert(index, (value, picks_nan(term) || lanes::picks_nan(term)));
    }
    for (_, term) in row.means.iter().filter(|(_, term)| is_store(term)) {
        Lanes::new(&mut terms, row, inputs).value(term, None)?;
    }
    Ok(Effects { results, flags, specified: terms.specified })
}

pub fn picks_nan(term: &Term) -> bool {
    matches!(term, Term::Node { op, .. } if meaning::picks_nan(op))
}

fn flags_of(terms: &mut Terms, term: &Term) -> Result<Flags> {
    let Term::Node { op, ty, args, .. } = term else { return Err("flags are those of an operation".into()) };
    // A conditional comparison sets the flags to the low bits of a number if it is not made.
    if let ("select", [condition, made, otherwise]) = (op.as_str(), &args[..]) {
        let condition = terms.value(condition, Some(Type::I1))?.bits;
        let otherwise = terms.value(otherwise, Some(Type::I64))?.bits;
        let made = flags_of(terms, made)?;
        let choose =
            |(flag, bit): (&str, u32)| (flag.to_owned(), condition.choose(&made[flag], &otherwise.slice(bit, 1)));
        return Ok(["of", "cf", "zf", "sf"].into_iter().zip(0..).map(choose).collect());
    }
    let args = terms.alike(args, ty.as_ref().and(terms.own_type(term)))?;
    let mut apply = |op: &str, ty: Type| meaning::apply(terms.query, op, ty, &args).map(|value| value.bits);
    let mut test = |op: &str| apply(op, Type::I1).expect("every test has a formula");
    let flags = match op.as_str() {
        "ucomis" => vec![("zf", test("fueq")), ("pf", test("funo")), ("cf", test("fult"))],
        "ptest" | "vtest" => {
            let ty = args[0].ty;
            let all = Bv::number(ty.lane_bits(), -1);
            let tested = if op == "ptest" { all } else { all.op("lshr", &all.like(1)).not() };
            let wanted = args[1].bits.and(&Value::splat(ty, &tested).bits);
            vec![("zf", args[0].bits.and(&wanted).is_zero()), ("cf", args[0].bits.not().and(&wanted).is_zero())]
        }
        "fcmp" => vec![("sf", test("folt")), ("zf", test("foeq")), ("cf", test("fuge")), ("of", test("funo"))],
        // A subtraction whose carry says that nothing was borrowed.
        "subc" => {
            let sign = args[0].bits.op("sub", &args[1].bits).sign();
            vec![("cf", test("uge")), ("of", test("ssubo")), ("zf", test("eq")), ("sf", sign)]
        }
        "umulo" | "smulo" => vec![("cf", test(op)), ("of", test(op))],
        "bt" => vec![("cf", apply("lshr", args[0].ty).ok_or("`bt` takes integers")?.slice(0, 1))],
        "result" => vec![("zf", args[0].bits.is_zero()), ("sf", args[0].bits.sign())],
        // The third operand is the carry that comes in. Two more bits hold the exact result.
        "adc" | "sbb" => {
            let op = if op == "adc" { "add" } else { "sub" };
            let width = args[0].bits.width;
            let [unsigned, signed] = [false, true].map(|signed| {
                let [a, b, carry] = [0, 1, 2].map(|at| args[at].bits.resize(width + 2, signed));
                a.op(op, &b).op(op, &carry)
            });
            let result = unsigned.slice(0, width);
            let overflows = result.resize(width + 2, true).equals(&signed).not();
            vec![("cf", unsigned.slice(width, 1)), ("of", overflows), ("zf", result.is_zero()), ("sf", result.sign())]
        }
        "add" | "sub" | "and" | "or" | "xor" => {
            let [cf, of] = ["u", "s"].map(|sign| match op.as_str() {
                "add" | "sub" => test(&format!("{sign}{op}o")),
                _ => Bv::TRUE.not(),
            });
            let result = args[0].bits.op(op, &args[1].bits);
            vec![("cf", cf), ("of", of), ("zf", result.is_zero()), ("sf", result.sign())]
        }
        _ => return Err(format!("the prover does not know the flags of `{op}`")),
    };
    Ok(flags.into_iter().map(|(flag, bit)| (flag.to_owned(), terms.query.share(bit))).collect())
}

/// The whole register of a result. Writing 32 bits of an integer register clears the rest.
pub fn result_register(query: &mut Query, operand: &Operand, value: Option<&Value>) -> Bv {
    let width = if operand.class.is_some_and(|class| class.bank == Bank::Int && class.bits == 32) {
        32
    } else {
        register_bits(operand)
    };
    let bits = value.map_or_else(|| query.unknown("", width), |value| value.bits.clone());
    in_register(query, &bits, width).resize(register_bits(operand), false)
}

/// The proofs of `commutes`, `zeroes` and `extends`.
fn columns(row: &Row) -> Result<Vec<Case>> {
    let mut query = Query::default();
    let memory = Memory::unknown(&mut query);
    let flags = unknown_flags(&mut query);
    let width = |operand: &Operand| if operand.role == Role::Code { 1 } else { register_bits(operand) };
    let inputs: Vec<Bv> = row.inputs().map(|operand| query.unknown(&operand.name, width(operand))).collect();
    let plain = effects(&mut query, &mut memory.clone(), row, &inputs, &flags)?;
    let mut cases = Vec::new();
    if row.has("commutes") {
        let negated =
            |(operand, bits): (&Operand, &Bv)| if operand.role == Role::Code { bits.not() } else { bits.clone() };
        let mut exchanged: Vec<Bv> = row.inputs().zip(&inputs).map(negated).collect();
        exchanged.swap(0, 1);
        let mut query = query.clone();
        let other = effects(&mut query, &mut memory.clone(), row, &exchanged, &flags)?;
        let results = plain.results.values().zip(other.results.values()).map(|((a, _), (b, _))| a.bits.equals(&b.bits));
        let flags = plain.flags.values().zip(other.flags.values()).map(|(a, b)| a.equals(b));
        cases.push(Case::new("commutes", query, Bv::all(results.chain(flags))));
    }
    if let Some((zeroes, (&index, (value, _)))) = row.zeroes.zip(plain.results.first_key_value()) {
        let register = result_register(&mut query, &row.operands[index], Some(value));
        let is_clear = |register: &Bv| register.op("lshr", &register.like(zeroes)).is_zero();
        cases.push(Case::new("zeroes", query.clone(), is_clear(&register)));
        if row.has("extends") {
            cases.push(Case::new("extends", query, is_clear(&inputs[0]).implies(&register.equals(&inputs[0]))));
        }
    }
    Ok(cases)
}

fn opposites(machine: &Machine, code: &Code) -> Result<Vec<Case>> {
    let mut query = Query::default();
    let flags = unknown_flags(&mut query);
    let opposite = &machine.codes[machine.code(&code.opposite).expect("the tables were checked")];
    let claim = holds(&mut query, code, &flags)?.equals(&holds(&mut query, opposite, &flags)?.not());
    let mut cases = vec![Case::new("not", query, claim)];
    if let Some(swapped) = code.swapped.as_ref().and_then(|name| machine.code(name)) {
        let is_comparison = |row: &&Row| row.compares().is_some() && row.result().is_none();
        let row = machine.rows.iter().find(is_comparison).ok_or("no row compares two registers")?;
        let mut query = Query::default();
        let mut memory = Memory::unknown(&mut query);
        let [a, b] = ["a", "b"].map(|name| query.unknown(name, 64));
        let plain = effects(&mut query, &mut memory, row, &[a.clone(), b.clone()], &Flags::new())?.flags;
        let exchanged = effects(&mut query, &mut memory, row, &[b, a], &Flags::new())?.flags;
        let claim = holds(&mut query, code, &plain)?.equals(&holds(&mut query, &machine.codes[swapped], &exchanged)?);
        cases.push(Case::new("swapped", query, claim));
    }
    Ok(cases)
}

fn prove_columns(target: &str) {
    let machine = super::machine(target);
    let has_claim = |row: &&Row| row.has("commutes") || row.zeroes.is_some();
    let has_meaning = |row: &&Row| !row.means.is_empty() || matches!(row.flags, FlagsColumn::Of(_));
    let rows = machine.rows.iter().filter(has_claim).filter(has_meaning);
    let rows = rows.map(|row| Obligation::new(&row.name, &row.position, columns(row)));
    let codes = machine.codes.iter().filter(|code| code.means.is_some());
    let codes = codes.map(|code| Obligation::new(&code.name, &code.position, opposites(&machine, code)));
    discharge_all(&format!("{target}-row"), rows.chain(codes).collect());
}

#[test]
fn x86_64_columns_follow_from_meanings() {
    prove_columns("x86_64");
}

#[test]
fn aarch64_columns_follow_from_meanings() {
    prove_columns("aarch64");
}

#[test]
fn bpf_columns_follow_from_meanings() {
    prove_columns("bpf");
}
