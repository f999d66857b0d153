//! Lays out rows in columns.

use anyhow::Result;
use console::{Term, measure_text_width as width, truncate_str};

use super::text::one_line;
use super::{stderr, stdout};

/// A longer cell pushes the rest of its own row aside, and does not widen every row.
const WIDEST: usize = 48;

/// Prints a table of `what`. On a terminal, the last column is cut to fit.
pub(crate) async fn print<const N: usize>(
    what: &str,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let rows: Vec<_> = std::iter::once(heading.map(String::from)).chain(rows).collect();
    if rows.len() == 1 {
        stderr::say(format_args!("The server has no {what}."));
        return Ok(());
    }
    let terminal = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    stdout::lines(&fit(rows, terminal)).await
}

/// Lays out rows with nothing cut.
pub(crate) fn layout<const N: usize>(rows: Vec<[String; N]>) -> String {
    fit(rows, None)
}

fn fit<const N: usize>(rows: Vec<[String; N]>, terminal: Option<usize>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| width(&row[column]).min(WIDEST)).max().unwrap_or(0)
    });
    let mut out = String::new();
    for row in &rows {
        let Some((last, cells)) = row.split_last() else { continue };
        let mut line = String::new();
        for (cell, column) in cells.iter().zip(widths) {
            line += cell;
            line += &" ".repeat(column.saturating_sub(width(cell)) + 2);
        }
        line += &match terminal {
            Some(columns) => truncate_str(last, columns.saturating_sub(width(&line)).max(20), "…"),
            None => last.into(),
        };
        out += line.trim_end();
        out.push('\n');
    }
    out
}
