use std::fmt;

const GAP: usize = 3;
/// Below this, what is left of a cell says nothing.
const NARROWEST: usize = 24;

#[derive(Default)]
pub struct Table(Vec<Column>);

struct Column {
    /// The heading comes first.
    cells: Vec<String>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Fixed,
    Elastic,
    Optional,
    Detail,
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0)
    }
}

impl Table {
    /// A column that is always shown whole.
    pub fn column<T, C: ToString>(&mut self, heading: &str, rows: &[T], cell: impl Fn(&T) -> C) {
        self.add(Role::Fixed, heading, rows, cell);
    }

    /// A column whose cells are cut short to fit.
    pub fn elastic<T, C: ToString>(&mut self, heading: &str, rows: &[T], cell: impl Fn(&T) -> C) {
        self.add(Role::Elastic, heading, rows, cell);
    }

    /// A column that is left out if there is no room.
    pub fn optional<T, C: ToString>(&mut self, heading: &str, rows: &[T], cell: impl Fn(&T) -> C) {
        self.add(Role::Optional, heading, rows, cell);
    }

    /// A column of the wide table alone.
    pub fn detail<T, C: ToString>(&mut self, heading: &str, rows: &[T], cell: impl Fn(&T) -> C) {
        self.add(Role::Detail, heading, rows, cell);
    }

    fn add<T, C: ToString>(&mut self, role: Role, heading: &str, rows: &[T], cell: impl Fn(&T) -> C) {
        let cells = rows.iter().map(|row| super::printable(&cell(row).to_string(), ""));
        self.0.push(Column { cells: [heading.to_owned()].into_iter().chain(cells).collect(), role });
    }

    pub(super) fn without_details(mut self) -> Self {
        self.0.retain(|column| column.role != Role::Detail);
        self
    }

    /// Drops optional columns from the right, then elastic ones, until cutting the elastic ones is enough.
    pub(super) fn fitted(mut self, room: usize) -> Self {
        let least =
            |column: &Column| if column.role == Role::Elastic { column.width().min(NARROWEST) } else { column.width() };
        for expendable in [Role::Optional, Role::Elastic] {
            while self.width(least) > room
                && let Some(last) = self.0.iter().rposition(|column| column.role == expendable)
            {
                self.0.remove(last);
            }
        }
        let mut excess = self.width(Column::width).saturating_sub(room);
        for column in &mut self.0 {
            let width = column.width().saturating_sub(excess).max(least(column));
            excess -= column.width() - width;
            for cell in column.cells.iter_mut().filter(|cell| cell.chars().count() > width) {
                *cell = cell.chars().take(width - 1).chain(['…']).collect();
            }
        }
        self
    }

    /// As a further part of a table whose columns have had `widths` so far. Only the first part has headings.
    pub fn continuing(mut self, widths: &mut Vec<usize>) -> String {
        let is_first = widths.is_empty();
        widths.resize(self.0.len(), 0);
        for (column, width) in self.0.iter_mut().zip(widths) {
            *width = column.width().max(*width);
            column.cells.iter_mut().for_each(|cell| *cell = format!("{cell:width$}", width = *width));
            column.cells.drain(..usize::from(!is_first));
        }
        self.to_string()
    }

    fn width(&self, of: impl Fn(&Column) -> usize) -> usize {
        self.0.iter().map(|column| of(column) + GAP).sum::<usize>().saturating_sub(GAP)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<usize> = self.0.iter().map(|column| column.width() + GAP).collect();
        for row in 0..self.0.first().map_or(0, |column| column.cells.len()) {
            let mut line = String::new();
            for (column, width) in self.0.iter().zip(&widths) {
                let cell = column.cells.get(row).map_or("", String::as_str);
                line.extend(cell.chars().chain(std::iter::repeat(' ')).take(*width));
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(room: usize) -> String {
        let mut table = Table::default();
        table.column("NAME", &["web-1"], |name| *name);
        table.elastic("TAGS", &["kuma.io/service=web version=v1 team=red"], |tags| *tags);
        table.optional("ENVOY", &["1.38.2"], |version| *version);
        table.detail("ID", &[7], |id| *id);
        table.without_details().fitted(room).to_string().lines().last().unwrap().into()
    }

    #[test]
    fn a_table_gives_up_what_matters_least_to_fit() {
        assert_eq!(shown(80), "web-1   kuma.io/service=web version=v1 team=red   1.38.2");
        assert_eq!(shown(44), "web-1   kuma.io/service=web versio…   1.38.2");
        assert_eq!(shown(35), "web-1   kuma.io/service=web versio…");
        assert_eq!(shown(3), "web-1");
    }
}
