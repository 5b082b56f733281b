//! The instructions on scalars. Most are one operation of the builder.

use chainsel::builder::Builder as B;
use chainsel::ir::{Type, Value};
use wasmparser::Operator;

use super::Translator;
use crate::layout::Trap;

impl<'a> Translator<'a> {
    pub fn numeric(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        let result = match *operator {
            I32Const { value } => self.b.int(Type::I32, value),
            I64Const { value } => self.b.int(Type::I64, value),
            F32Const { value } => self.b.constant(Type::F32, &value.bits().to_le_bytes()),
            F64Const { value } => self.b.constant(Type::F64, &value.bits().to_le_bytes()),
            RefNull { .. } => self.b.int(Type::PTR, 0),
            Select | TypedSelect { .. } => {
                let condition = self.pop_condition();
                self.binary(|b, x, y| b.select(condition, x, y))
            }

            I32Eqz | I64Eqz | RefIsNull => {
                let is_zero = self.unary(|b, x| b.eq(x, 0));
                self.b.zext(Type::I32, is_zero)
            }
            I32Eq | I64Eq => self.compare(B::eq),
            I32Ne | I64Ne => self.compare(B::ne),
            I32LtS | I64LtS => self.compare(B::slt),
            I32LtU | I64LtU => self.compare(B::ult),
            I32GtS | I64GtS => self.compare(B::sgt),
            I32GtU | I64GtU => self.compare(B::ugt),
            I32LeS | I64LeS => self.compare(B::sle),
            I32LeU | I64LeU => self.compare(B::ule),
            I32GeS | I64GeS => self.compare(B::sge),
            I32GeU | I64GeU => self.compare(B::uge),
            F32Eq | F64Eq => self.compare(B::feq),
            F32Ne | F64Ne => self.compare(B::fne),
            F32Lt | F64Lt => self.compare(B::flt),
            F32Gt | F64Gt => self.compare(B::fgt),
            F32Le | F64Le => self.compare(B::fle),
            F32Ge | F64Ge => self.compare(B::fge),

            I32Clz | I64Clz => self.unary(B::ctlz),
            I32Ctz | I64Ctz => self.unary(B::cttz),
            I32Popcnt | I64Popcnt => self.unary(B::ctpop),
            I32Add | I64Add => self.binary(B::add),
            I32Sub | I64Sub => self.binary(B::sub),
            I32Mul | I64Mul => self.binary(B::mul),
            I32DivU | I64DivU => self.divide(B::udiv),
            I32RemU | I64RemU => self.divide(B::urem),
            I32DivS | I64DivS => self.divide(signed_quotient),
            I32RemS | I64RemS => self.divide(signed_remainder),
            I32And | I64And => self.binary(B::and),
            I32Or | I64Or => self.binary(B::or),
            I32Xor | I64Xor => self.binary(B::xor),
            I32Shl | I64Shl => self.binary(B::shl),
            I32ShrS | I64ShrS => self.binary(B::ashr),
            I32ShrU | I64ShrU => self.binary(B::lshr),
            I32Rotl | I64Rotl => self.binary(B::rotl),
            I32Rotr | I64Rotr => self.binary(B::rotr),

            F32Abs | F64Abs => self.unary(B::fabs),
            F32Neg | F64Neg => self.unary(B::fneg),
            F32Ceil | F64Ceil => self.unary(B::ceil),
            F32Floor | F64Floor => self.unary(B::floor),
            F32Trunc | F64Trunc => self.unary(B::round_to_zero),
            F32Nearest | F64Nearest => self.unary(B::round_even),
            F32Sqrt | F64Sqrt => self.unary(B::sqrt),
            F32Add | F64Add => self.binary(B::fadd),
            F32Sub | F64Sub => self.binary(B::fsub),
            F32Mul | F64Mul => self.binary(B::fmul),
            F32Div | F64Div => self.binary(B::fdiv),
            F32Min | F64Min => self.binary(B::minimum),
            F32Max | F64Max => self.binary(B::maximum),
            F32Copysign | F64Copysign => self.binary(B::copysign),

            I32WrapI64 => self.convert(B::trunc, Type::I32),
            I64ExtendI32S => self.convert(B::sext, Type::I64),
            I64ExtendI32U => self.convert(B::zext, Type::I64),
            I32Extend8S | I64Extend8S => self.extend_sign(Type::I8),
            I32Extend16S | I64Extend16S => self.extend_sign(Type::I16),
            I64Extend32S => self.extend_sign(Type::I32),
            I32TruncF32S | I32TruncF64S => self.truncate(Type::I32, true),
            I32TruncF32U | I32TruncF64U => self.truncate(Type::I32, false),
            I64TruncF32S | I64TruncF64S => self.truncate(Type::I64, true),
            I64TruncF32U | I64TruncF64U => self.truncate(Type::I64, false),
            I32TruncSatF32S | I32TruncSatF64S => self.convert(B::fptosi_sat, Type::I32),
            I32TruncSatF32U | I32TruncSatF64U => self.convert(B::fptoui_sat, Type::I32),
            I64TruncSatF32S | I64TruncSatF64S => self.convert(B::fptosi_sat, Type::I64),
            I64TruncSatF32U | I64TruncSatF64U => self.convert(B::fptoui_sat, Type::I64),
            F32ConvertI32S | F32ConvertI64S => self.convert(B::sitofp, Type::F32),
            F32ConvertI32U | F32ConvertI64U => self.convert(B::uitofp, Type::F32),
            F64ConvertI32S | F64ConvertI64S => self.convert(B::sitofp, Type::F64),
            F64ConvertI32U | F64ConvertI64U => self.convert(B::uitofp, Type::F64),
            F32DemoteF64 => self.convert(B::fptrunc, Type::F32),
            F64PromoteF32 => self.convert(B::fpext, Type::F64),
            I32ReinterpretF32 => self.convert(B::bitcast, Type::I32),
            I64ReinterpretF64 => self.convert(B::bitcast, Type::I64),
            F32ReinterpretI32 => self.convert(B::bitcast, Type::F32),
            F64ReinterpretI64 => self.convert(B::bitcast, Type::F64),
            _ => return false,
        };
        self.push(result);
        true
    }

    fn unary(&mut self, operation: impl FnOnce(&mut B<'a>, Value) -> Value) -> Value {
        let x = self.pop();
        operation(&mut self.b, x)
    }

    fn binary(&mut self, operation: impl FnOnce(&mut B<'a>, Value, Value) -> Value) -> Value {
        let y = self.pop();
        let x = self.pop();
        operation(&mut self.b, x, y)
    }

    fn compare(&mut self, comparison: fn(&mut B<'a>, Value, Value) -> Value) -> Value {
        let holds = self.binary(comparison);
        self.b.zext(Type::I32, holds)
    }

    fn convert(&mut self, conversion: fn(&mut B<'a>, Type, Value) -> Value, to: Type) -> Value {
        self.unary(|b, x| conversion(b, to, x))
    }

    fn extend_sign(&mut self, from: Type) -> Value {
        self.unary(|b, x| {
            let low = b.trunc(from, x);
            b.sext(b.type_of(x), low)
        })
    }

    fn divide(&mut self, division: fn(&mut B<'a>, Value, Value) -> Value) -> Value {
        self.binary(|b, x, y| {
            let is_zero = b.eq(y, 0);
            b.trap_if(is_zero, Trap::DivisionByZero as u8);
            division(b, x, y)
        })
    }

    /// A float to an integer, with a trap if that cannot hold it.
    fn truncate(&mut self, to: Type, is_signed: bool) -> Value {
        let x = self.pop();
        let is_nan = self.b.unordered(x, x);
        self.trap_if(is_nan, Trap::InvalidConversion);
        // The ends of the range are powers of two, which both float types hold exactly.
        let end = 2f64.powi(to.bits() as i32 - i32::from(is_signed));
        let whole = self.b.round_to_zero(x);
        let is_below = self.b.flt(whole, if is_signed { -end } else { 0.0 });
        let is_above = self.b.fge(whole, end);
        let is_outside = self.b.or(is_below, is_above);
        self.trap_if(is_outside, Trap::Overflow);
        if is_signed { self.b.fptosi(to, x) } else { self.b.fptoui(to, x) }
    }
}

fn signed_quotient(b: &mut B, x: Value, y: Value) -> Value {
    let is_least = b.eq(x, i64::MIN >> (64 - b.type_of(x).bits()));
    let negates = b.eq(y, -1);
    let overflows = b.and(is_least, negates);
    b.trap_if(overflows, Trap::Overflow as u8);
    b.sdiv(x, y)
}

/// A divisor of 1 gives the same remainder as -1, and no quotient that overflows.
fn signed_remainder(b: &mut B, x: Value, y: Value) -> Value {
    let is_harmless = b.ne(y, -1);
    let y = b.select(is_harmless, y, 1);
    b.srem(x, y)
}
