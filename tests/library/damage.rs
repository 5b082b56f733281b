//! Damaged input gets an error or an object, and never a panic or a complaint of chainsel's own checks.

use chainsel::{ErrorKind, Module, Options};
use quickcheck::{Arbitrary, Gen};

use crate::reader::SAMPLE;

fn survives(text: &str) -> Result<(), String> {
    let lines = text.split('\n').count() as u32;
    match Module::parse(text) {
        Err(error) if error.line().is_none_or(|line| line > lines) => {
            Err(format!("`{error}` has no place in the text"))
        }
        Err(_) => Ok(()),
        Ok(module) => {
            Module::parse(module.to_string()).map_err(|error| format!("the printed form is refused: {error}"))?;
            let failure = module.emit_object(&Options::new().verify(true)).err();
            failure.filter(|error| error.kind() == ErrorKind::Internal).map_or(Ok(()), |error| Err(error.to_string()))
        }
    }
}

#[test]
fn the_sample_can_be_cut_off_anywhere() {
    (0..SAMPLE.len()).step_by(3).for_each(|end| survives(&SAMPLE[..end]).unwrap());
}

/// Replaces one of the sample's words with another of them, or with nothing.
#[derive(Clone)]
struct Swap {
    word: usize,
    with: Option<usize>,
}

fn words() -> Vec<&'static str> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@._".contains(byte);
    SAMPLE.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b)).map(|word| str::from_utf8(word).unwrap()).collect()
}

impl Swap {
    fn text(&self) -> String {
        let mut words = words();
        words[self.word] = self.with.map_or("", |with| words[with]);
        words.concat()
    }
}

impl Arbitrary for Swap {
    /// Most swaps are between words that start alike, which get further than a syntax error.
    fn arbitrary(g: &mut Gen) -> Swap {
        let words = words();
        let mut pick = |keep: &dyn Fn(&str) -> bool| {
            *g.choose(&(0..words.len()).filter(|&at| keep(words[at])).collect::<Vec<_>>()).unwrap()
        };
        let (word, any) = (pick(&|word| word != " "), pick(&|_| true));
        let class = |word: &str| word.chars().next().filter(|first| !first.is_ascii_digit());
        let alike = pick(&|other| class(other) == class(words[word]));
        Swap { word, with: *g.choose(&[Some(alike), Some(alike), Some(any), None]).unwrap() }
    }
}

impl std::fmt::Debug for Swap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let text = self.text();
        f.write_str(text.lines().zip(SAMPLE.lines()).find(|(new, old)| new != old).map_or("", |(new, _)| new))
    }
}

#[test]
fn any_word_of_the_sample_can_be_wrong() {
    crate::seeded::check(1000, |swap: Swap| survives(&swap.text()));
}
