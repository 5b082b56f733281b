//! Arithmetic on columns, parsed by operator precedence into the order in which it is evaluated.

use crate::Result;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// 1 where it holds, else 0.
    Less,
    Greater,
}

/// One step of a stack machine.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Step {
    Number(f32),
    Column(usize),
    Apply(Operator),
}

const OPERATORS: [(&str, Operator, u8); 6] = [
    ("<", Operator::Less, 1),
    (">", Operator::Greater, 1),
    ("+", Operator::Add, 2),
    ("-", Operator::Subtract, 2),
    ("*", Operator::Multiply, 3),
    ("/", Operator::Divide, 3),
];

/// The steps leave one value on the stack, and every operator finds two there.
pub fn parse(text: &str, columns: &[&str]) -> Result<Vec<Step>> {
    let symbols = OPERATORS.iter().map(|&(symbol, ..)| symbol).chain(["(", ")"]);
    let spaced = symbols.fold(format!("({text})"), |text, symbol| text.replace(symbol, &format!(" {symbol} ")));
    // An open parenthesis waits as `None`.
    let (mut steps, mut waiting) = (Vec::new(), Vec::<Option<(Operator, u8)>>::new());
    let mut wants_operand = true;
    for word in spaced.split_whitespace() {
        let operator =
            OPERATORS.iter().find(|&&(symbol, ..)| symbol == word).map(|&(_, operator, rank)| (operator, rank));
        if wants_operand && word == "(" {
            waiting.push(None);
        } else if wants_operand {
            let column = columns.iter().position(|&name| name == word).map(Step::Column);
            steps.push(
                column.or(word.parse().ok().map(Step::Number)).ok_or(format!("`{word}` is no column or number"))?,
            );
            wants_operand = false;
        } else if operator.is_some() || word == ")" {
            let rank = operator.map_or(0, |(_, rank)| rank);
            while let Some(Some((earlier, _))) = waiting.pop_if(|top| top.is_some_and(|(_, earlier)| earlier >= rank)) {
                steps.push(Step::Apply(earlier));
            }
            wants_operand = operator.is_some();
            if wants_operand {
                waiting.push(operator);
            } else {
                waiting.pop().ok_or("a `)` closes nothing")?;
            }
        } else {
            return Err(format!("expected an operator before `{word}`").into());
        }
    }
    if waiting.is_empty() { Ok(steps) } else { Err("a `(` is not closed".into()) }
}
