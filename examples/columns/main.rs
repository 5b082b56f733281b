//! Evaluates an expression over columns of numbers, with vector code that is compiled for it.
//!
//! ```text
//! $ printf 'price,count\n2.5,4\n10,30\n' | cargo run --example columns 'price * count * (1 - 0.25 * (count > 20))'
//! 10
//! 225
//! ```
//!
//! The input is comma-separated numbers under a line of names. An expression has `+ - * / < >` and parentheses.

mod expression;
mod kernel;

use chainsel::Options;

use kernel::Kernel;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn evaluate(text: &str, table: &str) -> Result<Vec<f32>> {
    let mut lines = table.lines();
    let names: Vec<_> = lines.next().ok_or("the input is empty")?.split(',').map(str::trim).collect();
    let kernel = Kernel::new(&expression::parse(text, &names)?, &Options::new())?;
    let mut columns = vec![Vec::new(); names.len()];
    for (number, line) in (2..).zip(lines) {
        let row: Option<Vec<f32>> = line.split(',').map(|cell| cell.trim().parse().ok()).collect();
        let row = row
            .filter(|row| row.len() == names.len())
            .ok_or_else(|| format!("line {number} is not {} numbers", names.len()))?;
        columns.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell));
    }
    let mut output = vec![0.0; columns[0].len()];
    kernel.run(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut output);
    Ok(output)
}

fn main() -> Result<()> {
    let text = std::env::args().nth(1).ok_or("usage: columns EXPRESSION < TABLE")?;
    evaluate(&text, &std::io::read_to_string(std::io::stdin())?)?.iter().for_each(|result| println!("{result}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_gives_a_column() {
        let table = "price,count\n2.5,4\n10,30\n";
        assert_eq!(evaluate("price * count * (1 - 0.25 * (count > 20))", table).unwrap(), [10.0, 225.0]);
        assert_eq!(evaluate("count - price - 1 < 8 / 4 / 2", table).unwrap(), [1.0, 0.0]);
        for wrong in ["price +", "weight", "(price", "price)", "price count", "1) + (2) 3"] {
            assert!(evaluate(wrong, table).is_err(), "{wrong}");
        }
    }

    /// Room for floats that is followed by a page which cannot be touched.
    fn before_a_guard(length: usize) -> &'static mut [f32] {
        const PAGE: usize = 4096;
        let (access, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the pages are new and never unmapped, and the floats fit in the first.
        unsafe {
            let guard = libc::mmap(std::ptr::null_mut(), 2 * PAGE, access, private, -1, 0).byte_add(PAGE);
            assert_eq!(libc::mprotect(guard, PAGE, libc::PROT_NONE), 0);
            std::slice::from_raw_parts_mut(guard.cast::<f32>().sub(length), length)
        }
    }

    #[test]
    fn the_tail_touches_nothing_past_the_last_row() {
        let steps = expression::parse("(a + 1) / b - (a < b)", &["a", "b"]).unwrap();
        // The host's own instructions, the same without AVX-512, and plain SSE2, which has no masked access.
        let all = [Options::new(), Options::new().features("-avx512f"), Options::new().cpu("x86-64")];
        for options in all.into_iter().take(if cfg!(target_arch = "x86_64") { 3 } else { 1 }) {
            let kernel = Kernel::new(&steps, &options.verify(true)).unwrap();
            for rows in 0..=3 * kernel::LANES as usize {
                let [a, b, output] = [rows; 3].map(before_a_guard);
                (0..rows).for_each(|row| (a[row], b[row]) = (row as f32, 9.5 - row as f32));
                kernel.run(&[a, b], output);
                let expected: Vec<_> = a.iter().zip(&*b).map(|(a, b)| (a + 1.0) / b - f32::from(a < b)).collect();
                assert_eq!(output, expected);
            }
        }
    }
}
