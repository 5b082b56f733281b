//! Compiles an expression to a loop over whole vectors, and one masked step for the rows that are left.
//!
//! The masked step touches no byte past the last row, so columns need no padding and there is no scalar loop.

use chainsel::builder::Builder;
use chainsel::ir::{Signature, Type, Value};
use chainsel::{Jit, Module, Options};

use crate::Result;
use crate::expression::{Operator, Step};

/// One register of AVX-512, where the masked step is one instruction for each access; two of AVX, or four of SSE.
pub const LANES: u32 = 16;

pub struct Kernel {
    /// Takes the columns, the output and the number of rows.
    function: unsafe extern "C" fn(*const *const f32, *mut f32, usize),
    columns: usize,
    _code: Jit,
}

impl Kernel {
    pub fn new(steps: &[Step], options: &Options) -> Result<Kernel> {
        let used = steps.iter().filter_map(|step| if let Step::Column(index) = step { Some(index + 1) } else { None });
        let columns = used.max().unwrap_or(0);
        let jit = Jit::new(options)?;
        jit.add(module(steps, columns)?)?;
        Ok(Kernel { function: jit.function("evaluate")?, columns, _code: jit })
    }

    /// Fills `output` from columns that are as long as it is.
    pub fn run(&self, columns: &[&[f32]], output: &mut [f32]) {
        assert!(columns.len() >= self.columns && columns.iter().all(|column| column.len() == output.len()));
        let starts: Vec<_> = columns.iter().map(|column| column.as_ptr()).collect();
        // SAFETY: the code touches only that many rows of those columns, and lives as long as `self`.
        unsafe { (self.function)(starts.as_ptr(), output.as_mut_ptr(), output.len()) }
    }
}

fn module(steps: &[Step], columns: usize) -> Result<Module> {
    let (floats, counts) = (Type::vector(Type::F32, LANES)?, Type::vector(Type::I32, LANES)?);
    let mut module = Module::new();
    let function = module.declare_function("evaluate", &Signature::new(&[Type::PTR, Type::PTR, Type::I64], &[]))?;
    let mut b = module.define(function)?;
    let (table, output, rows) = (b.param(0), b.param(1), b.param(2));
    let (test, whole, tail, done) = (b.block(), b.block(), b.block(), b.variable(Type::I64));
    let start = |index| {
        let entry = b.offset(table, 8 * index as i64);
        b.load(Type::PTR, entry)
    };
    let starts: Vec<_> = (0..columns).map(start).collect();
    let in_vectors = b.and(rows, -i64::from(LANES));
    let end = b.mul(in_vectors, 4);
    b.jump(test);

    b.switch_to(test);
    let at = b.get(done);
    let more = b.ult(at, end);
    b.branch(more, whole, tail);

    b.switch_to(whole);
    let result = evaluate(&mut b, steps, floats, |b, column| {
        let address = b.offset(starts[column], at);
        b.load(floats, address)
    });
    let (address, next) = (b.offset(output, at), b.add(at, floats.bytes()));
    b.store(address, result);
    b.set(done, next);
    b.jump(test);

    b.switch_to(tail);
    let left = b.sub(rows, in_vectors);
    let left = b.trunc(Type::I32, left);
    let (left, lanes) = (b.splat(counts, left), (0..LANES).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    let (lanes, zeros) = (b.constant(counts, &lanes), b.float(floats, 0.0));
    let mask = b.slt(lanes, left);
    let result = evaluate(&mut b, steps, floats, |b, column| {
        let address = b.offset(starts[column], end);
        b.masked_load(address, mask, zeros)
    });
    let address = b.offset(output, end);
    b.masked_store(address, result, mask);
    b.ret(&[]);
    b.finish()?;
    Ok(module)
}

/// Appends the expression for one vector of rows.
fn evaluate(b: &mut Builder, steps: &[Step], floats: Type, load: impl Fn(&mut Builder, usize) -> Value) -> Value {
    let mut stack = Vec::new();
    for &step in steps {
        let value = match step {
            Step::Number(number) => b.float(floats, number.into()),
            Step::Column(column) => load(b, column),
            Step::Apply(operator) => {
                let (y, x) = stack.pop().zip(stack.pop()).expect("an operator has two operands");
                match operator {
                    Operator::Add => b.fadd(x, y),
                    Operator::Subtract => b.fsub(x, y),
                    Operator::Multiply => b.fmul(x, y),
                    Operator::Divide => b.fdiv(x, y),
                    Operator::Less | Operator::Greater => {
                        let holds = if operator == Operator::Less { b.flt(x, y) } else { b.fgt(x, y) };
                        let one = b.float(floats, 1.0);
                        b.select(holds, one, 0.0)
                    }
                }
            }
        };
        stack.push(value);
    }
    stack[0]
}
