//! A bar chart in SVG. Each pair of bars has a linear scale of its own.

use std::fmt::Write;

use crate::figure::{Figure, rounded};

const WIDTH: f64 = 900.0;
const BARS_START: f64 = 330.0;
const LONGEST_BAR: f64 = 400.0;
const HEADER: f64 = 44.0;
const ROW: f64 = 42.0;
const COLOURS: [&str; 2] = ["#0b6bcb", "#9aa4b1"];

pub struct Pair {
    pub title: String,
    pub figure: Figure,
    pub subject: f64,
    pub peer: Option<f64>,
}

pub fn draw(subject: &str, peer: Option<&str>, pairs: &[Pair]) -> String {
    let height = HEADER + ROW * pairs.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' \
         font-size='13' fill='#1f2328'>\n<rect width='100%' height='100%' fill='#fff'/>\n"
    );
    text(&mut svg, 12.0, 24.0, "", "Shorter is better");
    for ((name, colour), x) in [Some(subject), peer].into_iter().flatten().zip(COLOURS).zip([0.0, 160.0]) {
        bar(&mut svg, (BARS_START + x, 13.0), 14.0, colour, name);
    }
    for (row, Pair { title, figure, subject, peer }) in pairs.iter().enumerate() {
        let top = HEADER + ROW * row as f64;
        let scale = LONGEST_BAR / subject.max(peer.unwrap_or_default()).max(f64::EPSILON);
        text(&mut svg, 12.0, top + 20.0, "", title);
        for ((value, colour), y) in [Some(*subject), *peer].into_iter().flatten().zip(COLOURS).zip([0.0, 16.0]) {
            bar(&mut svg, (BARS_START, top + y), (value * scale).max(1.0), colour, &figure.show(value));
        }
        if let Some(peer) = peer.filter(|_| *subject > 0.0) {
            let ratio = format!("{}×", rounded(peer / subject));
            text(&mut svg, WIDTH - 12.0, top + 20.0, " text-anchor='end' font-weight='bold'", &ratio);
        }
    }
    svg + "</svg>\n"
}

fn bar(svg: &mut String, (x, y): (f64, f64), width: f64, colour: &str, label: &str) {
    _ = writeln!(svg, "<rect x='{x}' y='{y}' width='{width:.1}' height='14' fill='{colour}'/>");
    text(svg, x + width + 6.0, y + 12.0, "", label);
}

fn text(svg: &mut String, x: f64, y: f64, style: &str, words: &str) {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    _ = writeln!(svg, "<text x='{x:.1}' y='{y}'{style}>{words}</text>");
}
