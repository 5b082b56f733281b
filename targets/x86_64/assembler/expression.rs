//! Expressions, with GNU precedence. The difference of two positions in one piece is a number at once.

use iced_x86::Register;
use smallvec::SmallVec;

use super::pass::Assembler;
use super::text::{Cursor, number};
use super::{Outcome, RELOCATIONS, Syntax, operand};
use crate::asm::{Anchor, Meaning};

const MAX_NESTING: u32 = 100;

/// Longer operators come before their prefixes.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1), ("&&", 2), ("<<", 6), (">>", 6), ("==", 3), ("!=", 3), ("<>", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4), ("|", 5), ("&", 5), ("^", 5), ("*", 6), ("/", 6), ("%", 6),
];

/// `plus - minus + constant`, and in Intel syntax some scaled registers.
#[derive(Clone, Debug, Default)]
pub(super) struct Value {
    pub constant: i64,
    pub plus: Option<Anchor>,
    pub minus: Option<Anchor>,
    /// What follows `plus`, such as `@PLT`.
    pub suffix: &'static str,
    /// Whether it depends on a label that is defined further on, so that its size must not decide an encoding.
    pub tentative: bool,
    pub registers: SmallVec<[(Register, i64); 2]>,
    pub bracketed: bool,
}

impl Value {
    pub fn number(constant: i64) -> Value {
        Value { constant, ..Value::default() }
    }

    pub fn as_number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none() && self.registers.is_empty()).then_some(self.constant)
    }

    /// The number, if it is the same in every pass.
    pub fn as_settled(&self) -> Option<i64> {
        self.as_number().filter(|_| !self.tentative)
    }

    fn negated(self) -> Outcome<Value> {
        if !self.registers.is_empty() || !self.suffix.is_empty() {
            return Err("this cannot be subtracted".into());
        }
        Ok(Value { constant: self.constant.wrapping_neg(), plus: self.minus, minus: self.plus, ..self })
    }
}

impl Assembler {
    pub fn expression(&mut self, cursor: &mut Cursor) -> Outcome<Value> {
        self.binary(cursor, 0, 0)
    }

    pub fn constant(&mut self, cursor: &mut Cursor) -> Outcome<i64> {
        self.expression(cursor)?.as_number().ok_or_else(|| "expected a constant".into())
    }

    fn binary(&mut self, cursor: &mut Cursor, above: u8, depth: u32) -> Outcome<Value> {
        let mut left = self.unary(cursor, depth + 1)?;
        loop {
            // Intel's `table[rax]` is a sum.
            let juxtaposed = (self.syntax == Syntax::Intel && cursor.rest().starts_with('[')).then_some(&("", 4));
            let operator = OPERATORS.iter().find(|(operator, _)| cursor.rest().starts_with(operator)).or(juxtaposed);
            let Some(&(operator, precedence)) = operator.filter(|(_, precedence)| *precedence > above) else {
                return Ok(left);
            };
            cursor.take(operator.len());
            let right = self.binary(cursor, precedence, depth + 1)?;
            let (tentative, bracketed) = (left.tentative || right.tentative, left.bracketed || right.bracketed);
            left = Value { tentative, bracketed, ..self.apply(operator, left, right)? };
        }
    }

    fn apply(&self, operator: &str, left: Value, right: Value) -> Outcome<Value> {
        let scaled = |value: &Value, factor: i64| match value.registers[..] {
            [(register, scale)] if value.constant == 0 && value.plus.or(value.minus).is_none() => Ok(Value {
                registers: [(register, scale.saturating_mul(factor))].into_iter().collect(),
                ..Value::default()
            }),
            _ => Err("only a constant or a register can be multiplied".into()),
        };
        let (left, right) = match (operator, left.as_number(), right.as_number()) {
            ("+" | "", ..) => return self.sum(left, right),
            ("-", ..) => return self.sum(left, right.negated()?),
            ("*", None, Some(factor)) => return scaled(&left, factor),
            ("*", Some(factor), None) => return scaled(&right, factor),
            (_, Some(left), Some(right)) => (left, right),
            _ => return Err(format!("`{operator}` needs constants")),
        };
        let count = u32::try_from(right).unwrap_or(u32::MAX);
        Ok(Value::number(match operator {
            "/" | "%" if right == 0 => return Err("division by zero".into()),
            "*" => left.wrapping_mul(right),
            "/" => left.wrapping_div(right),
            "%" => left.wrapping_rem(right),
            "<<" => left.unbounded_shl(count),
            ">>" => (left as u64).unbounded_shr(count) as i64,
            "|" => left | right,
            "&" => left & right,
            "^" => left ^ right,
            "||" => i64::from(left != 0 || right != 0),
            "&&" => i64::from(left != 0 && right != 0),
            // A comparison that holds gives all ones.
            "==" => -i64::from(left == right),
            "<" => -i64::from(left < right),
            ">" => -i64::from(left > right),
            "<=" => -i64::from(left <= right),
            ">=" => -i64::from(left >= right),
            _ => -i64::from(left != right),
        }))
    }

    fn sum(&self, mut left: Value, right: Value) -> Outcome<Value> {
        let mut constant = left.constant.wrapping_add(right.constant);
        let (mut added, mut subtracted) = ([left.plus, right.plus], [left.minus, right.minus]);
        let suffix = if left.suffix.is_empty() { right.suffix } else { left.suffix };
        for plus in added.iter_mut().filter(|_| suffix.is_empty()) {
            for minus in &mut subtracted {
                if let Some(distance) = plus.zip(*minus).and_then(|(plus, minus)| self.distance(minus, plus)) {
                    (constant, *plus, *minus) = (constant.wrapping_add(distance), None, None);
                }
            }
        }
        let single = |[first, second]: [Option<Anchor>; 2]| match first.and(second) {
            None => Ok(first.or(second)),
            Some(_) => Err("two addresses cannot be added"),
        };
        left.registers.extend(right.registers);
        Ok(Value { constant, plus: single(added)?, minus: single(subtracted)?, suffix, ..left })
    }

    fn unary(&mut self, cursor: &mut Cursor, depth: u32) -> Outcome<Value> {
        if depth > MAX_NESTING {
            return Err("the expression nests too deeply".into());
        }
        if let Some(byte) = cursor.character() {
            return Ok(Value::number(byte.into()));
        }
        let Some(sign) = ["(", "[", "-", "+", "~", "!"].into_iter().find(|sign| cursor.eat(sign)) else {
            return self.atom(cursor);
        };
        if let "(" | "[" = sign {
            let inner = self.binary(cursor, 0, depth)?;
            cursor.expect(if sign == "(" { ")" } else { "]" })?;
            return Ok(Value { bracketed: inner.bracketed || sign == "[" && self.syntax == Syntax::Intel, ..inner });
        }
        let value = self.unary(cursor, depth + 1)?;
        match (sign, value.as_number()) {
            ("+", _) => Ok(value),
            ("-", _) => value.negated(),
            ("~", Some(number)) => Ok(Value { constant: !number, ..value }),
            (_, Some(number)) => Ok(Value { constant: i64::from(number == 0), ..value }),
            _ => Err(format!("`{sign}` needs a constant")),
        }
    }

    fn atom(&mut self, cursor: &mut Cursor) -> Outcome<Value> {
        if let Some(register) =
            cursor.attempt(|cursor| operand::register(cursor, self.syntax).filter(|_| self.syntax == Syntax::Intel))
        {
            return Ok(Value { registers: [(register, 1)].into_iter().collect(), ..Value::default() });
        }
        let label = if cursor.rest().starts_with(|first: char| first.is_ascii_digit()) {
            let word = cursor.word();
            let numbered = |letter| word.strip_suffix(letter).and_then(|digits| digits.parse().ok());
            match (numbered('b'), numbered('f')) {
                (Some(number), _) => self.numbered_label(number, false)?,
                (_, Some(number)) => self.numbered_label(number, true)?,
                _ => {
                    let number = number(word).and_then(|number| u64::try_from(number).ok());
                    return number
                        .map(|number| Value::number(number as i64))
                        .ok_or_else(|| format!("`{word}` is not a 64-bit number"));
                }
            }
        } else if cursor.eat_word(".") {
            return Ok(Value { plus: Some(self.here()), ..Value::default() });
        } else {
            self.label(&cursor.name().map_err(|_| "expected an expression")?)
        };
        let mut suffix = "";
        if cursor.eat("@") {
            let word = cursor.word();
            let known = RELOCATIONS
                .iter()
                .find(|known| known.suffix.get(1..).is_some_and(|name| name.eq_ignore_ascii_case(word)));
            suffix = known.ok_or_else(|| format!("`@{word}` is not supported"))?.suffix;
        }
        let (meaning, tentative) = self.consult(label);
        let (plus, constant) = match meaning {
            Meaning::Constant(constant) => (None, constant),
            Meaning::Alias(to, offset) => (Some(Anchor::Label(to)), offset),
            _ => (Some(Anchor::Label(label)), 0),
        };
        Ok(Value { constant, plus, suffix, tentative, ..Value::default() })
    }
}
