//! The kernels. Each is `fn(x: *Array, y: *Array, z: *Array, n: i64) -> i64`.

use chainsel::Module;
use chainsel::builder::{Builder, Promise};
use chainsel::ir::{Linkage, Signature, Type, Value};

use crate::runtime::*;

/// The words of an array, and how many elements its header says that it has.
pub type Contents = (Vec<u64>, usize);

pub struct Kernel {
    pub name: &'static str,
    /// Writes the body, and gives its result.
    body: fn(&mut Builder, [Value; 4]) -> Value,
    pub inputs: fn() -> ([Contents; 3], i64),
}

/// Small enough for all arrays to stay in the first-level cache, or nearly.
const LENGTH: usize = 1000;
const TABLE_SLOTS: usize = 1024;
const MATRIX_SIDE: usize = 32;

pub const KERNELS: &[Kernel] = &[
    Kernel { name: "sum", body: sum, inputs: three_arrays },
    Kernel { name: "scale-add", body: scale_add, inputs: three_arrays },
    Kernel { name: "squares", body: squares, inputs: three_arrays },
    Kernel { name: "tags", body: tags, inputs: tagged_values },
    Kernel { name: "group-by", body: group_by, inputs: keys_and_table },
    Kernel { name: "helper", body: helper, inputs: three_arrays },
    Kernel { name: "interpreter", body: interpreter, inputs: bytecode },
    Kernel { name: "matrices", body: matrices, inputs: three_matrices },
    Kernel { name: "sieve", body: sieve, inputs: flags },
];

impl Kernel {
    pub fn module(&self) -> Module {
        let mut module = Module::for_target("x86_64-unknown-linux-gnu");
        let signature = Signature::new(&[Type::PTR, Type::PTR, Type::PTR, Type::I64], &[Type::I64]);
        let function = module.declare_function("kernel", &signature).unwrap();
        if self.name == "helper" {
            define_mix(&mut module);
        }
        let mut b = module.define(function).unwrap();
        let params = [0, 1, 2, 3].map(|index| b.param(index));
        let result = (self.body)(&mut b, params);
        b.ret(&[result]);
        b.finish().unwrap();
        module
    }
}

fn numbers(seed: u64, count: usize) -> Vec<u64> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(next(&seed), next).map(|state| state >> 40).take(count).collect()
}

fn three_arrays() -> ([Contents; 3], i64) {
    ([1, 2, 3].map(|seed| (numbers(seed, LENGTH), LENGTH)), LENGTH as i64)
}

/// The sum of an array, whose loop already implies each check.
fn sum(b: &mut Builder, [x, ..]: [Value; 4]) -> Value {
    let total = b.variable(Type::I64);
    each_index(b, x, |b, index| {
        let number = get(b, Type::I64, x, index);
        let before = b.get(total);
        let after = b.add(before, number);
        b.set(total, after);
    });
    b.get(total)
}

/// `z[i] = 3 * x[i] + y[i]` up to `n`, with three checks that only the number of trips can decide.
fn scale_add(b: &mut Builder, [x, y, z, n]: [Value; 4]) -> Value {
    count(
        b,
        Type::I64,
        0,
        |_| n,
        |b, index| {
            let first = get(b, Type::I64, x, index);
            let scaled = b.mul(first, 3);
            let second = get(b, Type::I64, y, index);
            let total = b.add(scaled, second);
            set(b, z, index, total);
        },
    );
    n
}

/// Sums the squares of ten-bit numbers into `z[0]`. The product cannot overflow, but the sum could.
fn squares(b: &mut Builder, [x, _, z, _]: [Value; 4]) -> Value {
    let zero = b.int(Type::I64, 0);
    let total = b.variable(Type::I64);
    each_index(b, x, |b, index| {
        let number = get(b, Type::I64, x, index);
        let small = b.and(number, 1023);
        let square = checked_mul(b, small, small);
        let before = b.get(total);
        let after = checked_add(b, before, square);
        b.set(total, after);
    });
    let total = b.get(total);
    set(b, z, zero, total);
    total
}

const INTEGER: i64 = 0;

fn tagged_values() -> ([Contents; 3], i64) {
    let values = numbers(4, LENGTH).into_iter().flat_map(|payload| [INTEGER as u64, payload]).collect();
    ([(values, LENGTH), (vec![INTEGER as u64, 7], 1), (Vec::new(), 0)], 0)
}

/// A value of a dynamic language.
#[derive(Clone, Copy)]
struct Dynamic {
    tag: Value,
    payload: Value,
}

fn load_dynamic(b: &mut Builder, array: Value, index: Value) -> Dynamic {
    let address = element(b, array, index, 16);
    let tag = b.load_with(Type::I64, address, Class::Element.into());
    let address = b.offset(address, 8);
    Dynamic { tag, payload: b.load_with(Type::I64, address, Class::Element.into()) }
}

/// An operation on two integers, which checks both tags.
fn on_integers(b: &mut Builder, operands: [Dynamic; 2], operation: fn(&mut Builder, Value, Value) -> Value) -> Dynamic {
    for operand in operands {
        let is_other = b.ne(operand.tag, INTEGER);
        b.trap_if(is_other, WRONG_TAG);
    }
    Dynamic { tag: b.int(Type::I64, INTEGER), payload: operation(b, operands[0].payload, operands[1].payload) }
}

/// `total = total + (x[i] * y[0] ^ x[i])` on tagged values.
fn tags(b: &mut Builder, [x, y, ..]: [Value; 4]) -> Value {
    let tag = b.variable(Type::I64);
    let payload = b.variable(Type::I64);
    each_index(b, x, |b, index| {
        let number = load_dynamic(b, x, index);
        let zero = b.int(Type::I64, 0);
        let factor = load_dynamic(b, y, zero);
        let product = on_integers(b, [number, factor], checked_mul);
        let mixed = on_integers(b, [product, number], |b, x, y| b.xor(x, y));
        let before = Dynamic { tag: b.get(tag), payload: b.get(payload) };
        let after = on_integers(b, [before, mixed], checked_add);
        b.set(tag, after.tag);
        b.set(payload, after.payload);
    });
    b.get(payload)
}

fn keys_and_table() -> ([Contents; 3], i64) {
    let keys = numbers(5, LENGTH).into_iter().map(|number| 1 + number % 300).collect();
    ([(keys, LENGTH), (numbers(6, LENGTH), LENGTH), (vec![0; 2 * TABLE_SLOTS], TABLE_SLOTS)], 0)
}

/// Sums `y` by the keys in `x`, in a table `z` of pairs with linear probing. An empty slot has the key 0.
fn group_by(b: &mut Builder, [keys, values, table, n]: [Value; 4]) -> Value {
    let slot = b.variable(Type::I64);
    let wrapped = |b: &mut Builder, position: Value| {
        let slots = length(b, table);
        let mask = b.sub(slots, 1);
        b.and(position, mask)
    };
    each_index(b, keys, |b, row| {
        let key = get(b, Type::I64, keys, row);
        let product = b.mul(key, 0x2545_f491_4f6c_dd1d_i64);
        let hash = b.lshr(product, 40);
        let first = wrapped(b, hash);
        b.set(slot, first);
        let is_taken = |b: &mut Builder| {
            let position = b.get(slot);
            let entry = element(b, table, position, 16);
            let found = b.load_with(Type::I64, entry, Class::Element.into());
            let is_other = b.ne(found, key);
            let is_used = b.ne(found, 0);
            b.and(is_other, is_used)
        };
        repeat(b, is_taken, |b| {
            let position = b.get(slot);
            let next = b.add(position, 1);
            let next = wrapped(b, next);
            b.set(slot, next);
        });
        let position = b.get(slot);
        let entry = element(b, table, position, 16);
        b.store_with(entry, key, Class::Element.into());
        let field = b.offset(entry, 8);
        let before = b.load_with(Type::I64, field, Class::Element.into());
        let value = get(b, Type::I64, values, row);
        let after = checked_add(b, before, value);
        b.store_with(field, after, Class::Element.into());
    });
    n
}

/// `mix(array, index)` scrambles an element.
fn define_mix(module: &mut Module) {
    let mix = module.declare_function("mix", &Signature::new(&[Type::PTR, Type::I64], &[Type::I64])).unwrap();
    module.declaration(mix).unwrap().linkage(Linkage::Internal);
    let mut b = module.define(mix).unwrap();
    let [array, index] = [0, 1].map(|index| b.param(index));
    let mut number = get(&mut b, Type::I64, array, index);
    for (shift, factor) in [(13, 0x5bd1_e995), (15, 0x1b87_3593)] {
        let high = b.lshr(number, shift);
        let folded = b.xor(number, high);
        number = b.mul(folded, factor);
    }
    b.ret(&[number]);
    b.finish().unwrap();
}

/// A loop round a small function that has no other caller.
fn helper(b: &mut Builder, [x, ..]: [Value; 4]) -> Value {
    let mix = b.module().lookup("mix").unwrap();
    let digest = b.variable(Type::I64);
    each_index(b, x, |b, index| {
        let mixed = b.call(mix, &[x, index]);
        let before = b.get(digest);
        let after = b.xor(before, mixed);
        b.set(digest, after);
    });
    b.get(digest)
}

// An instruction is an opcode in the low half of a word and an operand in the high half.
const LOAD: u64 = 0;
const STORE: u64 = 1;
const ADD: u64 = 2;
const ADD_CONSTANT: u64 = 3;
const MASK: u64 = 4;
const JUMP_UNLESS_ZERO: u64 = 5;
const HALT: u64 = 6;

/// Counts variable 0 down from 200, and sums something of it in variable 1.
fn bytecode() -> ([Contents; 3], i64) {
    let program: [(u64, i32); 12] = [
        (MASK, 0),
        (ADD_CONSTANT, 200),
        (STORE, 0),
        (MASK, 63),
        (ADD, 1),
        (MASK, 0xffff),
        (STORE, 1),
        (LOAD, 0),
        (ADD_CONSTANT, -1),
        (JUMP_UNLESS_ZERO, 2),
        (LOAD, 1),
        (HALT, 0),
    ];
    let code = program.map(|(opcode, operand)| opcode | u64::from(operand as u32) << 32);
    ([(code.to_vec(), code.len()), (vec![0; 2], 2), (vec![0; 3], 3)], 0)
}

/// An accumulator machine with its code in `x` and its variables in `y`. Its frame, in `z`, holds the program counter,
/// the accumulator and the number of steps.
fn interpreter(b: &mut Builder, [code, variables, frame, _]: [Value; 4]) -> Value {
    let frame = b.offset(frame, 8);
    let frame = b.load_with(Type::PTR, frame, Class::Data.into());
    let [counter, accumulator, steps] = [0, 8, 16].map(|offset| b.offset(frame, offset));
    let read = |b: &mut Builder, field| b.load_with(Type::I64, field, Class::Frame.into());
    let write = |b: &mut Builder, field, value| b.store_with(field, value, Class::Frame.into());
    let zero = b.int(Type::I64, 0);
    for field in [counter, accumulator, steps] {
        write(b, field, zero);
    }
    let [fetch, unknown] = [(); 2].map(|()| b.block());
    let handlers: Vec<_> = (LOAD..=HALT).map(|opcode| (opcode as i64, b.block())).collect();
    b.jump(fetch);

    b.switch_to(fetch);
    let position = read(b, counter);
    let word = get(b, Type::I64, code, position);
    let operand = b.ashr(word, 32);
    for field in [counter, steps] {
        let before = read(b, field);
        let after = b.add(before, 1);
        write(b, field, after);
    }
    let opcode = b.trunc(Type::I32, word);
    b.switch(opcode, &handlers, unknown);
    b.switch_to(unknown);
    b.trap();

    for &(opcode, block) in &handlers[..HALT as usize] {
        b.switch_to(block);
        let before = read(b, accumulator);
        let after = match opcode as u64 {
            LOAD => Some(get(b, Type::I64, variables, operand)),
            ADD => {
                let variable = get(b, Type::I64, variables, operand);
                Some(checked_add(b, before, variable))
            }
            ADD_CONSTANT => Some(checked_add(b, before, operand)),
            MASK => Some(b.and(before, operand)),
            STORE => {
                set(b, variables, operand, before);
                None
            }
            _ => {
                let jumps = b.ne(before, 0);
                when(b, jumps, |b| write(b, counter, operand));
                None
            }
        };
        if let Some(after) = after {
            write(b, accumulator, after);
        }
        b.jump(fetch);
    }
    b.switch_to(handlers[HALT as usize].1);
    read(b, accumulator)
}

fn three_matrices() -> ([Contents; 3], i64) {
    let count = MATRIX_SIDE * MATRIX_SIDE;
    ([7, 8, 9].map(|seed| (numbers(seed, count), count)), MATRIX_SIDE as i64)
}

/// The product of two square matrices, with indices of 32 bits whose overflow the language leaves undefined.
fn matrices(b: &mut Builder, [x, y, z, n]: [Value; 4]) -> Value {
    let side = b.trunc(Type::I32, n);
    let position = |b: &mut Builder, row: Value, column: Value| {
        let start = b.mul(row, side);
        b.promise(start, Promise::NoSignedWrap);
        let position = b.add(start, column);
        b.promise(position, Promise::NoSignedWrap);
        position
    };
    let each = |b: &mut Builder, body: &dyn Fn(&mut Builder, Value)| count(b, Type::I32, 0, |_| side, body);
    let total = b.variable(Type::I64);
    each(b, &|b, row| {
        each(b, &|b, column| {
            b.set(total, 0);
            each(b, &|b, step| {
                let left = position(b, row, step);
                let left = get(b, Type::I64, x, left);
                let right = position(b, step, column);
                let right = get(b, Type::I64, y, right);
                let product = b.mul(left, right);
                let before = b.get(total);
                let after = b.add(before, product);
                b.set(total, after);
            });
            let target = position(b, row, column);
            let total = b.get(total);
            set(b, z, target, total);
        });
    });
    n
}

fn flags() -> ([Contents; 3], i64) {
    ([(vec![0; LENGTH], 8 * LENGTH), (Vec::new(), 0), (Vec::new(), 0)], 8 * LENGTH as i64)
}

/// Counts the primes below `n`, with a byte of `x` for each number.
fn sieve(b: &mut Builder, [flags, _, _, n]: [Value; 4]) -> Value {
    let [no, yes] = [0, 1].map(|truth| b.int(Type::I8, truth));
    count(b, Type::I64, 0, |_| n, |b, number| set(b, flags, number, yes));
    let primes = b.variable(Type::I64);
    let multiple = b.variable(Type::I64);
    count(
        b,
        Type::I64,
        2,
        |_| n,
        |b, number| {
            let flag = get(b, Type::I8, flags, number);
            let is_prime = b.ne(flag, 0);
            when(b, is_prime, |b| {
                let before = b.get(primes);
                let after = b.add(before, 1);
                b.set(primes, after);
                let square = checked_mul(b, number, number);
                b.set(multiple, square);
                let is_below = |b: &mut Builder| {
                    let multiple = b.get(multiple);
                    b.slt(multiple, n)
                };
                repeat(b, is_below, |b| {
                    let current = b.get(multiple);
                    set(b, flags, current, no);
                    let next = checked_add(b, current, number);
                    b.set(multiple, next);
                });
            });
        },
    );
    b.get(primes)
}
