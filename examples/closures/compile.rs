//! Turns a program into a module. Every value is a [`Type::REFERENCE`], and nothing here thinks about objects moving.

use std::mem::offset_of;

use chainsel::Module;
use chainsel::builder::{Attribute, Builder, Call};
use chainsel::ir::{Linkage, Signature, SymbolId, Type, Value};

use crate::heap::{self, Heap, PAIR, WORD};
use crate::syntax::Expr;
use crate::{Fault, Result};

const VALUE: Type = Type::REFERENCE;
/// With the closure, these fit in registers, so that every tail call can be a jump.
const MAX_PARAMETERS: usize = 5;

/// What the host defines.
#[derive(Clone, Copy)]
struct Runtime {
    heap: SymbolId,
    collect: SymbolId,
    fail: SymbolId,
}

/// A function that has been declared, and is still to be built.
struct Lambda<'a> {
    symbol: SymbolId,
    /// The function's own name, for its closure, and then its parameters.
    params: Vec<&'a str>,
    captured: Vec<&'a str>,
    body: &'a Expr,
}

/// The module exports `main`, which takes nothing and gives the program's value.
pub fn module(program: &Expr) -> Result<Module> {
    let mut module = Module::new();
    let runtime = Runtime {
        heap: module.declare_data("heap")?,
        collect: module.declare_function("collect", &Signature::new(&[Type::PTR, Type::I64], &[]))?,
        fail: module.declare_function("fail", &Signature::new(&[Type::I32], &[]))?,
    };
    module.declaration(runtime.collect)?.attribute(Attribute::Cold);
    module.declaration(runtime.fail)?.attribute(Attribute::Cold).attribute(Attribute::GcLeaf);

    let symbol = module.declare_function("main", &signature(0))?;
    let mut pending = vec![Lambda { symbol, params: Vec::new(), captured: Vec::new(), body: program }];
    let mut count = 0;
    while let Some(lambda) = pending.pop() {
        module.declaration(lambda.symbol)?.attribute(Attribute::Gc);
        let b = module.define(lambda.symbol)?;
        Compiler { b, runtime, scope: Vec::new(), pending: &mut pending, count: &mut count }.function(&lambda)?;
    }
    Ok(module)
}

fn signature(params: usize) -> Signature {
    Signature::new(&vec![VALUE; params], &[VALUE])
}

struct Compiler<'a, 'm> {
    b: Builder<'m>,
    runtime: Runtime,
    /// The innermost binding is last.
    scope: Vec<(&'a str, Value)>,
    pending: &'m mut Vec<Lambda<'a>>,
    /// How many functions have been named.
    count: &'m mut usize,
}

impl<'a> Compiler<'a, '_> {
    fn function(mut self, lambda: &Lambda<'a>) -> Result<()> {
        for (index, &name) in lambda.captured.iter().enumerate() {
            let closure = self.b.param(0);
            let value = self.field(closure, 1 + index);
            self.scope.push((name, value));
        }
        for (index, &name) in lambda.params.iter().enumerate() {
            self.scope.push((name, self.b.param(index)));
        }
        self.expr(lambda.body, true)?;
        Ok(self.b.finish()?)
    }

    /// In tail position, the value is also returned.
    fn expr(&mut self, expr: &'a Expr, tail: bool) -> Result<Value> {
        let value = match expr {
            &Expr::Number(number) => self.b.int(VALUE, 2 * i64::from(number) + 1),
            Expr::Name(name) if name == "nil" => self.b.int(VALUE, 0),
            Expr::Name(name) => self.lookup(name).ok_or_else(|| format!("`{name}` is not defined"))?,
            Expr::List(items) => {
                let (first, rest) = items.split_first().ok_or("`()` calls nothing")?;
                match (first.name().unwrap_or_default(), rest) {
                    ("if", [condition, then, otherwise]) => return self.choose(condition, [then, otherwise], tail),
                    ("let", [Expr::List(bindings), body]) => return self.bind(bindings, body, tail),
                    ("fn", [name, Expr::List(params), body]) => self.closure(name, params, body)?,
                    (name, _) => {
                        let is_builtin = !name.is_empty() && self.lookup(name).is_none();
                        let operands = if is_builtin { rest } else { items }.iter().map(|item| self.expr(item, false));
                        let operands = operands.collect::<Result<Vec<_>>>()?;
                        if is_builtin { self.builtin(name, &operands)? } else { self.apply(&operands, tail)? }
                    }
                }
            }
        };
        if tail {
            self.b.ret(&[value]);
        }
        Ok(value)
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        self.scope.iter().rev().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }

    fn choose(&mut self, condition: &'a Expr, arms: [&'a Expr; 2], tail: bool) -> Result<Value> {
        let condition = self.expr(condition, false)?;
        let is_true = self.b.ne(condition, 0);
        let (blocks, done, result) = ([self.b.block(), self.b.block()], self.b.block(), self.b.variable(VALUE));
        self.b.branch(is_true, blocks[0], blocks[1]);
        for (block, arm) in blocks.into_iter().zip(arms) {
            self.b.switch_to(block);
            let value = self.expr(arm, tail)?;
            if !tail {
                self.b.set(result, value);
                self.b.jump(done);
            }
        }
        self.b.switch_to(done);
        Ok(self.b.get(result))
    }

    fn bind(&mut self, bindings: &'a [Expr], body: &'a Expr, tail: bool) -> Result<Value> {
        let (outer, (pairs, [])) = (self.scope.len(), bindings.as_chunks()) else {
            return Err("`let` takes a name and a value, any number of times".into());
        };
        for [name, value] in pairs {
            let value = self.expr(value, false)?;
            self.scope.push((name.name()?, value));
        }
        let value = self.expr(body, tail);
        self.scope.truncate(outer);
        value
    }

    fn closure(&mut self, name: &'a Expr, params: &'a [Expr], body: &'a Expr) -> Result<Value> {
        let kind = kind_of_function(params.len())?;
        let params = [name].into_iter().chain(params).map(Expr::name).collect::<Result<Vec<_>>>()?;
        let free = body.names().into_iter().filter(|name| !params.contains(name));
        let (captured, values): (Vec<_>, Vec<_>) = free.filter_map(|name| Some((name, self.lookup(name)?))).unzip();

        *self.count += 1;
        let module = self.b.module();
        let symbol = module.declare_function(&format!("{}.{}", params[0], self.count), &signature(params.len()))?;
        module.declaration(symbol)?.linkage(Linkage::Internal);
        self.pending.push(Lambda { symbol, params, captured, body });

        let code = self.b.address(symbol);
        let code = self.b.ptrtoint(Type::I64, code);
        let code = self.tag(code);
        Ok(self.allocate(kind, &[&[code], &values[..]].concat()))
    }

    /// The first operand is the closure, which is passed to its own code.
    fn apply(&mut self, operands: &[Value], tail: bool) -> Result<Value> {
        self.expect_object(operands[0], kind_of_function(operands.len() - 1)?, Fault::Function);
        let code = self.field(operands[0], 0);
        let code = self.untag(code);
        let call = Call::indirect(self.b.inttoptr(Type::PTR, code), &signature(operands.len()));
        Ok(self.b.call_with(if tail { call.must_tail() } else { call }, operands))
    }

    fn builtin(&mut self, name: &str, operands: &[Value]) -> Result<Value> {
        Ok(match (name, operands) {
            ("cons", [_, _]) => self.allocate(PAIR, operands),
            ("head" | "tail", &[pair]) => {
                self.expect_object(pair, PAIR, Fault::Pair);
                self.field(pair, usize::from(name == "tail"))
            }
            ("+" | "-" | "*" | "<" | "=", &[left, right]) => {
                let (left, right) = (self.number(left), self.number(right));
                let result = match name {
                    "+" => self.b.add(left, right),
                    "-" => self.b.sub(left, right),
                    "*" => self.b.mul(left, right),
                    _ => {
                        let holds = if name == "<" { self.b.slt(left, right) } else { self.b.eq(left, right) };
                        let one = self.b.int(VALUE, 3);
                        return Ok(self.b.select(holds, one, 0));
                    }
                };
                self.tag(result)
            }
            _ => return Err(format!("there is no `{name}` of {} operands", operands.len()).into()),
        })
    }

    /// Bumps the free pointer, after a collection if there is no room. The fields may move during that call.
    fn allocate(&mut self, kind: u8, fields: &[Value]) -> Value {
        let (b, bytes) = (&mut self.b, (WORD * (1 + fields.len())) as i64);
        let heap = b.address(self.runtime.heap);
        let [free, limit] = [offset_of!(Heap, free), offset_of!(Heap, limit)].map(|at| b.offset(heap, at as i64));
        let (slow, fill, start) = (b.block(), b.block(), b.variable(Type::I64));
        let (at, limit) = (b.load(Type::I64, free), b.load(Type::I64, limit));
        let room = b.sub(limit, at);
        let fits = b.uge(room, bytes);
        b.set(start, at);
        b.branch(fits, fill, slow);

        b.switch_to(slow);
        let size = b.int(Type::I64, bytes);
        b.call(self.runtime.collect, &[heap, size]);
        let at = b.load(Type::I64, free);
        b.set(start, at);
        b.jump(fill);

        b.switch_to(fill);
        let start = b.get(start);
        let (object, end) = (b.inttoptr(VALUE, start), b.add(start, bytes));
        b.store(free, end);
        let header = b.int(Type::I64, heap::header(kind, fields.len()) as i64);
        for (offset, &word) in (0..).step_by(WORD).zip([header].iter().chain(fields)) {
            let address = b.offset(object, offset);
            b.store(address, word);
        }
        object
    }

    fn field(&mut self, object: Value, index: usize) -> Value {
        let address = self.b.offset(object, (WORD * (1 + index)) as i64);
        self.b.load(VALUE, address)
    }

    fn tag(&mut self, number: Value) -> Value {
        let doubled = self.b.shl(number, 1);
        let odd = self.b.or(doubled, 1);
        self.b.inttoptr(VALUE, odd)
    }

    fn untag(&mut self, value: Value) -> Value {
        let bits = self.b.ptrtoint(Type::I64, value);
        self.b.ashr(bits, 1)
    }

    fn low_bit(&mut self, value: Value) -> Value {
        let bits = self.b.ptrtoint(Type::I64, value);
        self.b.and(bits, 1)
    }

    fn number(&mut self, value: Value) -> Value {
        let low_bit = self.low_bit(value);
        let is_number = self.b.ne(low_bit, 0);
        self.expect(is_number, Fault::Number);
        self.untag(value)
    }

    fn expect_object(&mut self, value: Value, kind: u8, fault: Fault) {
        let low_bit = self.low_bit(value);
        for condition in [self.b.eq(low_bit, 0), self.b.ne(value, 0)] {
            self.expect(condition, fault);
        }
        let found = self.b.load(Type::I8, value);
        let matches = self.b.eq(found, u32::from(kind));
        self.expect(matches, fault);
    }

    fn expect(&mut self, condition: Value, fault: Fault) {
        let (fine, wrong) = (self.b.block(), self.b.block());
        self.b.branch(condition, fine, wrong);
        self.b.switch_to(wrong);
        let fault = self.b.int(Type::I32, fault as u32);
        self.b.call(self.runtime.fail, &[fault]);
        self.b.unreachable();
        self.b.switch_to(fine);
    }
}

fn kind_of_function(parameters: usize) -> Result<u8> {
    if parameters > MAX_PARAMETERS {
        return Err(format!("a function takes at most {MAX_PARAMETERS} arguments").into());
    }
    Ok(heap::closure_kind(parameters))
}
