//! Expressions, with GNU precedence. The difference of two positions in one piece is a number at once.

use smallvec::SmallVec;

use super::text::{Cursor, number};
use super::{Anchor, Assembler, Dialect, Fault, Meaning, Outcome};

/// Bounds the recursion of the parser.
const MAX_NESTING: u32 = 130;

/// Each operator, and how tightly it binds. Longer ones come before their prefixes.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1), ("&&", 2), ("<<", 6), (">>", 6), ("==", 3), ("!=", 3), ("<>", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4), ("|", 5), ("&", 5), ("^", 5), ("*", 6), ("/", 6), ("%", 6),
];

/// `plus - minus + constant`, and in some dialects scaled registers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Value {
    pub constant: i64,
    pub plus: Option<Anchor>,
    pub minus: Option<Anchor>,
    /// What follows `plus`, such as `@PLT`.
    pub suffix: &'static str,
    /// Whether it depends on a label that is defined further on, so that its size must not decide an encoding.
    pub tentative: bool,
    /// Each by the number that [`Dialect::register_in_sum`] gave it, with its factor.
    pub registers: SmallVec<[(usize, i64); 2]>,
    /// Whether square brackets make it an address.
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
        if self.tentative { None } else { self.as_number() }
    }

    fn negated(self) -> Outcome<Value> {
        if !self.registers.is_empty() || !self.suffix.is_empty() {
            return Err("this cannot be subtracted".into());
        }
        Ok(Value { constant: self.constant.wrapping_neg(), plus: self.minus, minus: self.plus, ..self })
    }
}

impl<D: Dialect> Assembler<D> {
    pub fn expression(&mut self, cursor: &mut Cursor) -> Outcome<Value> {
        self.binary(cursor, 0, 0)
    }

    pub fn constant(&mut self, cursor: &mut Cursor) -> Outcome<i64> {
        let value = self.expression(cursor)?;
        value.as_number().ok_or_else(|| match value.plus {
            Some(Anchor::Label(label)) if !self.fragment.labels[label].name.is_empty() => {
                format!("expected a constant, which `{}` is not", self.fragment.labels[label].name.escape_ascii())
                    .into()
            }
            _ => "expected a constant".into(),
        })
    }

    /// An expression whose operators bind more tightly than `above`.
    fn binary(&mut self, cursor: &mut Cursor, above: u8, depth: u32) -> Outcome<Value> {
        let mut left = self.unary(cursor, depth + 1)?;
        loop {
            // Intel's `table[rax]` is a sum.
            let juxtaposed =
                (self.dialect.has_registers_in_sums() && cursor.rest().starts_with('[')).then_some(&("", 4));
            let operator = OPERATORS.iter().find(|(operator, _)| cursor.rest().starts_with(operator)).or(juxtaposed);
            let Some(&(operator, precedence)) = operator.filter(|(_, precedence)| *precedence > above) else {
                return Ok(left);
            };
            cursor.take(operator.len());
            let right = self.binary(cursor, precedence, depth + 1)?;
            let tentative = left.tentative || right.tentative;
            let bracketed = left.bracketed || right.bracketed;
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
            _ => return Err(format!("`{operator}` needs constants").into()),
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
        let mut added = [left.plus, right.plus];
        let mut subtracted = [left.minus, right.minus];
        let suffix = if left.suffix.is_empty() { right.suffix } else { left.suffix };
        // Positions in one piece cancel, unless a suffix makes one stand for something else, such as its GOT entry.
        if suffix.is_empty() {
            for plus in &mut added {
                for minus in &mut subtracted {
                    if let Some(distance) = plus.zip(*minus).and_then(|(plus, minus)| self.distance(minus, plus)) {
                        constant = constant.wrapping_add(distance);
                        *plus = None;
                        *minus = None;
                    }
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
            return Err(Fault::limit("the expression nests too deeply"));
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
            let is_address = sign == "[" && self.dialect.has_registers_in_sums();
            return Ok(Value { bracketed: inner.bracketed || is_address, ..inner });
        }
        let value = self.unary(cursor, depth + 1)?;
        match (sign, value.as_number()) {
            ("+", _) => Ok(value),
            ("-", _) => value.negated(),
            ("~", Some(number)) => Ok(Value { constant: !number, ..value }),
            (_, Some(number)) => Ok(Value { constant: i64::from(number == 0), ..value }),
            _ => Err(format!("`{sign}` needs a constant").into()),
        }
    }

    fn atom(&mut self, cursor: &mut Cursor) -> Outcome<Value> {
        if self.dialect.has_registers_in_sums()
            && let Some(register) = cursor.attempt(|cursor| self.dialect.register_in_sum(cursor))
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
                        .ok_or_else(|| format!("`{word}` is not a 64-bit number").into());
                }
            }
        } else if cursor.eat_word(".") {
            return Ok(Value { plus: Some(self.here()), ..Value::default() });
        } else {
            self.label(&cursor.name().or_else(|_| cursor.expected("an expression"))?)
        };
        let mut suffix = "";
        if cursor.eat("@") {
            let word = cursor.word();
            suffix =
                D::relocation_suffix(word).ok_or_else(|| Fault::unsupported(format!("`@{word}` is not supported")))?;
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
