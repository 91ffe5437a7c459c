//! A comparison as text and as a page. Both show the same tables.

use std::fmt::{self, Display, Formatter};

use super::headline::Mood;
use super::{Change, Comparison, GroupChanges};
use crate::report::markup::{STYLE, escaped};
use crate::text::{grouped, printable};

/// Such as `+12.5%`.
pub(super) fn relative(change: Change<u64>) -> String {
    match (change.before, change.size()) {
        (_, 0) => "same".into(),
        (0, _) => "new".into(),
        (before, size) => format!(
            "{}{:.1}%",
            sign(change),
            100.0 * size as f64 / before as f64
        ),
    }
}

fn sign(change: Change<u64>) -> char {
    if change.after > change.before {
        '+'
    } else {
        '-'
    }
}

fn difference(change: Change<u64>) -> String {
    match change.size() {
        0 => "0".into(),
        size => format!("{}{}", sign(change), grouped(size)),
    }
}

struct Table {
    title: String,
    headings: &'static [&'static str],
    rows: Vec<Row>,
    /// How many more rows there are.
    cut: usize,
}

struct Row {
    name: String,
    cells: Vec<String>,
}

fn row(name: &str, change: Change<u64>) -> Row {
    let cells = vec![
        grouped(change.before),
        grouped(change.after),
        difference(change),
        relative(change),
    ];
    Row {
        name: printable(name),
        cells,
    }
}

fn group_table(groups: &GroupChanges, most_rows: usize) -> Table {
    let rows = groups.changes.iter().take(most_rows).map(|group| {
        let mut row = row(&group.name, group.cycles);
        row.cells.push(difference(group.bytes_sent));
        row
    });
    Table {
        title: format!("Cycles that changed most, by {}", groups.by),
        headings: &[
            "before",
            "after",
            "change",
            "% change",
            "change in bytes sent",
        ],
        rows: rows.collect(),
        cut: groups.changes.len().saturating_sub(most_rows),
    }
}

impl Comparison {
    fn title(&self) -> String {
        printable(&format!(
            "From {} to {}",
            self.names.before, self.names.after
        ))
    }

    fn tables(&self, most_rows: usize) -> Vec<Table> {
        let totals = Table {
            title: "Totals".into(),
            headings: &["before", "after", "change", "% change"],
            rows: vec![
                row("cycles", self.cycles),
                row("memory, in bytes on the fullest tile", self.memory),
                row("exchange, in bytes sent", self.exchange),
                row("exchanges", self.exchanges),
                row("bytes to and from the host", self.host),
                row("steps on the host", self.host_steps),
            ],
            cut: 0,
        };
        let changed = self
            .groups
            .iter()
            .filter(|groups| !groups.changes.is_empty());
        [totals]
            .into_iter()
            .chain(changed.map(|groups| group_table(groups, most_rows)))
            .collect()
    }

    /// A self-contained HTML page.
    pub fn html(&self) -> String {
        const MOST_ROWS: usize = 1000;
        let headline = self.headline();
        // Cycles that fall because work has left the tiles are no gain.
        let gain = if self.new_host_steps().is_some() {
            ""
        } else {
            " good"
        };
        let notes = self.notes.iter().map(|note| {
            format!(
                "<p class=\"note\">Note: {}.</p>\n",
                escaped(&printable(note))
            )
        });
        format!(
            include_str!("page.html"),
            title = escaped(&self.title()),
            style = STYLE,
            mood = match headline.mood {
                Mood::Good => "good",
                Mood::Doubtful => "doubtful",
                Mood::Bad => "bad",
            },
            verdict = headline.text,
            notes = notes.collect::<String>(),
            tables = self
                .tables(MOST_ROWS)
                .iter()
                .map(|table| table.html(gain))
                .collect::<String>(),
        )
    }
}

impl Table {
    /// `gain` is the style of a figure that fell.
    fn html(&self, gain: &str) -> String {
        const OPEN_ROWS: usize = 10;
        let headings: String = self
            .headings
            .iter()
            .map(|heading| format!("<th class=\"number\">{heading}</th>"))
            .collect();
        let table = |rows: &[Row]| {
            let rows: String = rows.iter().map(|row| row.html(gain)).collect();
            format!(
                "<div class=\"scroll\"><table><thead><tr><th>name</th>{headings}</tr></thead>\n<tbody>{rows}</tbody></table></div>\n"
            )
        };
        let (open, rest) = self.rows.split_at(self.rows.len().min(OPEN_ROWS));
        let mut html = format!("<section><h2>{}</h2>\n{}", self.title, table(open));
        if !rest.is_empty() {
            html += &format!(
                "<details><summary>{} more</summary>\n{}</details>\n",
                rest.len(),
                table(rest)
            );
        }
        if self.cut > 0 {
            html += &format!(
                "<p class=\"note\">{} smaller changes are left out.</p>\n",
                grouped(self.cut as u64)
            );
        }
        html + "</section>\n"
    }
}

impl Row {
    fn html(&self, gain: &str) -> String {
        let cell = |text: &String| {
            let mood = match text.chars().next() {
                Some('+') => " bad",
                Some('-') => gain,
                _ => "",
            };
            format!("<td class=\"number{mood}\">{text}</td>")
        };
        format!(
            "<tr><td>{}</td>{}</tr>\n",
            escaped(&self.name),
            self.cells.iter().map(cell).collect::<String>()
        )
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().map(|row| row.cells[column].len());
            cells.fold(self.headings[column].len(), usize::max)
        };
        let line = |cells: &[&str], name: &str| {
            let padded = cells
                .iter()
                .enumerate()
                .map(|(column, cell)| format!("  {cell:>0$}", width(column)));
            format!("{}  {name}", padded.collect::<String>())
                .trim_end()
                .to_owned()
        };
        writeln!(f, "\n{}\n{}", self.title, line(self.headings, ""))?;
        for row in &self.rows {
            let cells: Vec<_> = row.cells.iter().map(String::as_str).collect();
            writeln!(f, "{}", line(&cells, &row.name))?;
        }
        match self.cut {
            0 => Ok(()),
            cut => writeln!(f, "  and {} more", grouped(cut as u64)),
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MOST_ROWS: usize = 5;
        writeln!(f, "{}\n{}", self.headline().text, self.title())?;
        for note in &self.notes {
            writeln!(f, "Note: {}", printable(note))?;
        }
        self.tables(MOST_ROWS)
            .iter()
            .try_for_each(|table| table.fmt(f))
    }
}
