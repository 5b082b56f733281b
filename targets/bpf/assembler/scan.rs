//! The words and expressions of one statement.

use crate::{Error, Result};

/// Bounds the recursion of the expression parser.
const DEEPEST_EXPRESSION: u32 = 64;

/// The binary operators, with how tightly each binds in the GNU assembler.
const OPERATORS: [(&str, u8); 10] =
    [("<<", 3), (">>", 3), ("*", 3), ("/", 3), ("%", 3), ("|", 2), ("&", 2), ("^", 2), ("+", 1), ("-", 1)];

/// The value of an expression.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum<'a> {
    pub number: i64,
    /// How many labels were added, less those subtracted. With one, `number` is an offset in the function.
    pub labels: i64,
    /// A name that is no label of the function.
    pub symbol: Option<&'a str>,
}

pub(super) struct Scanner<'a> {
    pub rest: &'a str,
    /// The offset of a label.
    pub label: &'a dyn Fn(&str) -> Option<i64>,
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

impl<'a> Scanner<'a> {
    /// One that knows no labels.
    pub fn new(text: &'a str) -> Scanner<'a> {
        Scanner { rest: text, label: &|_| None }
    }

    pub fn fail<T>(&self, wanted: &str) -> Result<T> {
        Err(Error::invalid(match self.rest.trim() {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} before `{rest}`"),
        }))
    }

    /// Takes the tokens, which spaces separate, if all of them come next.
    pub fn eat(&mut self, tokens: &str) -> bool {
        let rest = tokens.split(' ').try_fold(self.rest, |rest, token| {
            let rest = rest.trim_start().strip_prefix(token)?;
            (!(token.ends_with(is_name_char) && rest.starts_with(is_name_char))).then_some(rest)
        });
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub fn expect(&mut self, tokens: &str) -> Result<()> {
        if self.eat(tokens) { Ok(()) } else { self.fail(&format!("`{tokens}`")) }
    }

    pub fn end(&self) -> Result<()> {
        if self.rest.trim().is_empty() { Ok(()) } else { self.fail("the end of the statement") }
    }

    /// Takes the next word if `accept` makes something of it.
    pub fn word<T>(&mut self, accept: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()));
        let accepted = Some(word).filter(|word| !word.is_empty()).and_then(accept)?;
        self.rest = rest;
        Some(accepted)
    }

    /// Takes what is between quotes, as it is written.
    pub fn quoted(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let (string, rest) = text.split_at(string_length(text)?);
        self.rest = rest;
        Some(&string[1..string.len() - 1])
    }

    /// Takes a directive for strings or for zeros, if one comes next, and gives its bytes.
    pub fn literal_data(&mut self) -> Result<Option<Vec<u8>>> {
        if [".zero", ".skip", ".space"].into_iter().any(|name| self.eat(name)) {
            let count = usize::try_from(self.number()?).ok().filter(|&count| count <= super::MOST_BYTES);
            let fill = if self.eat(",") { self.number()? } else { 0 };
            return Ok(Some(vec![fill as u8; count.ok_or_else(|| Error::limit("the count is out of range"))?]));
        }
        let Some(name) = [".ascii", ".asciz", ".string"].into_iter().find(|name| self.eat(name)) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        loop {
            unescape(self.quoted().map_or_else(|| self.fail("a string"), Ok)?, &mut bytes);
            bytes.extend((name != ".ascii").then_some(0));
            if !self.eat(",") {
                return Ok(Some(bytes));
            }
        }
    }

    pub fn sum(&mut self) -> Result<Sum<'a>> {
        self.above(0, 0)
    }

    pub fn number(&mut self) -> Result<i64> {
        match self.sum()? {
            Sum { symbol: Some(name), .. } => Err(Error::invalid(format!("`{name}` is not a number"))),
            Sum { number, labels: 0, .. } => Ok(number),
            _ => Err(Error::invalid("the address of a label is not a number")),
        }
    }

    /// An expression whose operators bind more tightly than `floor`.
    fn above(&mut self, floor: u8, depth: u32) -> Result<Sum<'a>> {
        let mut left = self.operand(depth)?;
        while let Some(&(operator, binding)) =
            OPERATORS.iter().find(|(operator, binding)| *binding > floor && self.eat(operator))
        {
            let right = self.above(binding, depth + 1)?;
            let (a, b) = (left.number, right.number);
            let (labels, symbol) = match (operator, left.symbol, right.symbol) {
                ("+", symbol, None) | ("+", None, symbol) => (left.labels + right.labels, symbol),
                ("-", symbol, None) => (left.labels - right.labels, symbol),
                (_, None, None) if left.labels == 0 && right.labels == 0 => (0, None),
                _ => return Err(Error::invalid(format!("`{operator}` cannot be applied to an address"))),
            };
            let number = match operator {
                "/" | "%" if b == 0 => return Err(Error::invalid("division by zero")),
                "+" => a.wrapping_add(b),
                "-" => a.wrapping_sub(b),
                "*" => a.wrapping_mul(b),
                "/" => a.wrapping_div(b),
                "%" => a.wrapping_rem(b),
                "<<" => a.wrapping_shl(b as u32),
                ">>" => (a as u64).wrapping_shr(b as u32) as i64,
                "|" => a | b,
                "&" => a & b,
                _ => a ^ b,
            };
            left = Sum { number, labels, symbol };
        }
        Ok(left)
    }

    fn operand(&mut self, depth: u32) -> Result<Sum<'a>> {
        if depth > DEEPEST_EXPRESSION {
            return Err(Error::limit(format!("an expression is nested more than {DEEPEST_EXPRESSION} deep")));
        }
        if self.eat("(") {
            let inner = self.above(0, depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        if let Some(sign) = ["+", "-", "~"].into_iter().find(|sign| self.eat(sign)) {
            return match (sign, self.operand(depth + 1)?) {
                ("+", sum) => Ok(sum),
                (_, Sum { number, labels: 0, symbol: None }) => {
                    Ok(Sum { number: if sign == "-" { number.wrapping_neg() } else { !number }, ..Sum::default() })
                }
                _ => Err(Error::invalid(format!("`{sign}` cannot be applied to an address"))),
            };
        }
        if let Some(name) = self.quoted() {
            return Ok(Sum { symbol: Some(name), ..Sum::default() });
        }
        let label = self.label;
        let sum = self.word(|word| match (integer(word), || label(word)) {
            (Some(number), _) => Some(Sum { number, ..Sum::default() }),
            (_, offset) => match offset() {
                Some(number) => Some(Sum { number, labels: 1, symbol: None }),
                None if word.starts_with(|c: char| c.is_ascii_digit()) => None,
                None => Some(Sum { symbol: Some(word), ..Sum::default() }),
            },
        });
        sum.map_or_else(|| self.fail("a number or a known label"), Ok)
    }
}

/// The length of the string that the text starts with, its quotes included.
pub(super) fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = text.strip_prefix('"')?.bytes().take_while(|&byte| byte != b'\n').position(|byte| {
        let was_escaped = std::mem::take(&mut is_escaped);
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    })?;
    Some(end + 2)
}

fn unescape(text: &str, bytes: &mut Vec<u8>) {
    let mut rest = text.bytes().peekable();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let (radix, most) = if rest.next_if_eq(&b'x').is_some() { (16, usize::MAX) } else { (8, 3) };
        let digits = std::iter::from_fn(|| {
            char::from(rest.next_if(|&digit| char::from(digit).is_digit(radix))?).to_digit(radix)
        });
        let number = digits.take(most).reduce(|number, digit| number.wrapping_mul(radix) | digit);
        bytes.extend(number.map(|number| number as u8).or_else(|| {
            rest.next().map(|letter| {
                b"btnfr".iter().position(|&known| known == letter).map_or(letter, |at| [8, 9, 10, 12, 13][at])
            })
        }));
    }
}

/// A literal as C writes it.
fn integer(word: &str) -> Option<i64> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|bits| bits as i64)
}
