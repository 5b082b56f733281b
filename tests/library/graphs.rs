//! Random graphs of blocks, most of them irreducible, over more variables than there are registers. Both register
//! allocators must agree with a model, and satisfy their checker.

use chainsel::builder::{Builder, Variable};
use chainsel::ir::{Block, Signature, SymbolId, Type};
use chainsel::{Jit, Module, OptLevel, Options};

use super::seeded;

/// What is done, and three variables. Numbers count modulo what there is of their kind.
type Statement = (u8, u8, u8, u8);
/// Its statements, the variable that it tests, and its two successors.
type Node = (Vec<Statement>, u8, u8, u8);

const MAX_NODES: usize = 12;
const MAX_STATEMENTS: usize = 6;
const MAX_VARIABLES: usize = 36;
/// So many edges may lead back.
const FUEL: u64 = 40;

extern "C" fn mix(a: u64, b: u64) -> u64 {
    a.wrapping_mul(31) ^ b >> 3
}

/// A node whose numbers are in range.
struct Part {
    statements: Vec<(u8, [usize; 3])>,
    tested: usize,
    successors: [usize; 2],
}

struct Program {
    nodes: Vec<Part>,
    variables: usize,
}

impl Program {
    fn new(nodes: &[Node], variables: u8) -> Program {
        let variables = 2 + usize::from(variables) % MAX_VARIABLES;
        let nodes = &nodes[..nodes.len().min(MAX_NODES)];
        let variable = |number: u8| usize::from(number) % variables;
        let node = |(statements, tested, first, second): &Node| {
            let statements = statements.iter().take(statements.len() % MAX_STATEMENTS);
            let statements = statements.map(|&(kind, a, b, c)| (kind % 7, [a, b, c].map(variable))).collect();
            let successors = [first, second].map(|&to| usize::from(to) % (nodes.len() + 1));
            Part { statements, tested: variable(*tested), successors }
        };
        Program { nodes: nodes.iter().map(node).collect(), variables }
    }

    fn model(&self, seed: u64) -> u64 {
        let mut ints: Vec<u64> = (1..=self.variables as u64).map(|number| seed.wrapping_mul(number)).collect();
        let mut floats: Vec<f64> = ints.iter().map(|int| (int & 0xff) as f64).collect();
        let (mut at, mut fuel) = (0, FUEL);
        while let Some(Part { statements, tested, successors }) = self.nodes.get(at) {
            for &(kind, [a, b, c]) in statements {
                match kind {
                    0 => ints[a] = ints[b].wrapping_sub(ints[c]),
                    1 => ints.swap(a, b),
                    2 => ints[a] = ints[b] << (ints[c] & 7),
                    3 => ints[a] = ints[b] / (ints[c] & 0xff | 1),
                    4 => ints[a] = mix(ints[b], ints[c]),
                    5 => floats[a] = floats[b] + (ints[c] & 0xff) as f64,
                    _ => floats.swap(a, b),
                }
            }
            fuel -= u64::from(successors.iter().any(|&to| to <= at));
            at = if fuel == 0 { self.nodes.len() } else { successors[usize::from(ints[*tested] & 4 == 0)] };
        }
        ints.into_iter().chain(floats.into_iter().map(f64::to_bits)).fold(0, |sum, word| sum.wrapping_mul(3) ^ word)
    }

    fn build(&self, b: &mut Builder, mix: SymbolId) {
        let seed = b.param(0);
        let ints: Vec<Variable> = (0..self.variables).map(|_| b.variable(Type::I64)).collect();
        let floats: Vec<Variable> = (0..self.variables).map(|_| b.variable(Type::F64)).collect();
        let as_float = |b: &mut Builder, int| {
            let byte = b.and(int, 0xff);
            b.sitofp(Type::F64, byte)
        };
        for (number, (&int, &float)) in (1i64..).zip(ints.iter().zip(&floats)) {
            let start = b.mul(seed, number);
            b.set(int, start);
            let start = as_float(b, start);
            b.set(float, start);
        }
        let fuel = b.variable(Type::I64);
        b.set(fuel, FUEL as i64);
        let blocks: Vec<Block> = (0..=self.nodes.len()).map(|_| b.block()).collect();
        let exit = blocks[self.nodes.len()];
        b.jump(blocks[0]);
        for (at, Part { statements, tested, successors }) in self.nodes.iter().enumerate() {
            b.switch_to(blocks[at]);
            for &(kind, [a, first, second]) in statements {
                let bank = if kind < 5 { &ints } else { &floats };
                let [old, x, y] = [bank[a], bank[first], ints[second]].map(|variable| b.get(variable));
                let new = match kind {
                    0 => b.sub(x, y),
                    2 => {
                        let count = b.and(y, 7);
                        b.shl(x, count)
                    }
                    3 => {
                        let byte = b.and(y, 0xff);
                        let odd = b.or(byte, 1);
                        b.udiv(x, odd)
                    }
                    4 => b.call(mix, &[x, y]),
                    5 => {
                        let step = as_float(b, y);
                        b.fadd(x, step)
                    }
                    _ => {
                        b.set(bank[first], old);
                        x
                    }
                };
                b.set(bank[a], new);
            }
            if successors.iter().any(|&to| to <= at) {
                let (left, onward) = (b.get(fuel), b.block());
                let left = b.sub(left, 1);
                b.set(fuel, left);
                let is_empty = b.eq(left, 0);
                b.branch(is_empty, exit, onward);
                b.switch_to(onward);
            }
            let tested = b.get(ints[*tested]);
            let bit = b.and(tested, 4);
            let is_set = b.ne(bit, 0);
            b.branch(is_set, blocks[successors[0]], blocks[successors[1]]);
        }
        b.switch_to(exit);
        let mut sum = b.xor(seed, seed);
        for (at, &variable) in ints.iter().chain(&floats).enumerate() {
            let value = b.get(variable);
            let word = if at < ints.len() { value } else { b.bitcast(Type::I64, value) };
            let tripled = b.mul(sum, 3);
            sum = b.xor(tripled, word);
        }
        b.ret(&[sum]);
    }
}

fn agrees(program: &Program, level: OptLevel) -> Result<(), Box<dyn std::error::Error>> {
    let mut module = Module::new();
    let mixer = module.declare_function("mix", &Signature::new(&[Type::I64; 2], &[Type::I64]))?;
    let f = module.declare_function("f", &Signature::new(&[Type::I64], &[Type::I64]))?;
    let mut b = module.define(f)?;
    program.build(&mut b, mixer);
    b.finish()?;
    let options = Options::new().level(level).verify(true);
    module.clone().emit_object(&options.clone().triple("aarch64-linux-gnu"))?;
    let jit = Jit::new(&options)?;
    jit.define_symbol("mix", mix as *const u8);
    jit.add(module)?;
    let f: unsafe extern "C" fn(u64) -> u64 = jit.function("f")?;
    for seed in [1, 0x9e37_79b9_7f4a_7c15, 0x1234_5677] {
        let [ours, expected] = [unsafe { f(seed) }, program.model(seed)];
        if ours != expected {
            return Err(format!("f({seed}) is {ours}, not {expected}").into());
        }
    }
    Ok(())
}

#[test]
fn values_survive_any_graph_in_few_registers() {
    seeded::check(24, |(nodes, variables): (Vec<Node>, u8)| {
        let program = Program::new(&nodes, variables);
        let mut levels = [OptLevel::None, OptLevel::Speed].into_iter();
        levels.try_for_each(|level| agrees(&program, level).map_err(|error| format!("at {level:?}: {error}")))
    });
}
