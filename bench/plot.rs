//! Each ratio against its target, as an SVG. The targets lie on one line, with what is better to its right.

use crate::row::{Comparison, Row, Target};

// In pixels.
const WIDTH: f64 = 1000.0;
const LINE_HEIGHT: f64 = 20.0;
const TOP: f64 = 56.0;
const AXIS_LEFT: f64 = 400.0;
const AXIS_WIDTH: f64 = 340.0;
/// The axis ends this many doublings from the target. A mark beyond that is drawn at the end.
const DOUBLINGS: i32 = 4;
const MET: &str = "#0b62a4";
const MISSED: &str = "#b93a00";

/// The place of what is 2 to the power of `doublings` times as good as its target.
fn x_of(doublings: f64) -> f64 {
    AXIS_LEFT + AXIS_WIDTH / 2.0 * (1.0 + (doublings / f64::from(DOUBLINGS)).clamp(-1.0, 1.0))
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('`', "");
    format!("<text x='{x:.1}' y='{:.1}' {attributes}>{words}</text>\n", y + 4.0)
}

fn axis(bottom: f64) -> String {
    let ticks = (-DOUBLINGS..=DOUBLINGS).map(|doublings| {
        let beyond = if doublings.abs() == DOUBLINGS { "+" } else { "" };
        let (x, times) = (x_of(doublings.into()), format!("{}x{beyond}", 1 << doublings.abs()));
        let (label, colour) = if doublings == 0 { ("target", "#1f2328") } else { (times.as_str(), "#d0d7de") };
        format!("<path d='M{x:.1} {TOP}V{bottom}' stroke='{colour}'/>\n")
            + &text(x, TOP - 12.0, "text-anchor='middle'", label)
    });
    let y = TOP - 34.0;
    ticks.collect::<String>()
        + &text(x_of(-0.5), y, "text-anchor='end'", "worse, marked with a cross")
        + &text(x_of(0.5), y, "", "better, marked with a dot")
        + &text(AXIS_LEFT + AXIS_WIDTH + 24.0, TOP - 12.0, "", "Ratio (target)")
}

fn line(row: &Comparison, y: f64) -> String {
    // What Pawl adds is a difference, which noise can take to nothing.
    let ratio = row.ratio().max(f64::MIN_POSITIVE);
    let x = x_of(match row.target {
        Target::AtLeast(least) => (ratio / least).log2(),
        Target::AtMost(most) => (most / ratio).log2(),
    });
    let (colour, weight, verdict, mark) = match row.is_met() {
        true => (MET, "", "met", format!("<circle cx='{x:.1}' cy='{y}' r='3.5' fill='{MET}'/>")),
        false => (MISSED, "font-weight='bold'", "missed", format!("<path d='M{x:.1} {y}m-5 -5l10 10m0 -10l-10 10'/>")),
    };
    let figures = format!("{verdict}: {} ({})", row.shown_ratio(), row.target);
    format!("<g stroke='{colour}' stroke-width='2'><path d='M{:.1} {y}H{x:.1}'/>{mark}</g>\n", x_of(0.0))
        + &text(AXIS_LEFT - 14.0, y, "text-anchor='end'", &row.work)
        + &text(AXIS_LEFT + AXIS_WIDTH + 24.0, y, weight, &figures)
}

/// It has a background of its own, since an image cannot know that of the page around it.
pub fn draw(rows: &[Row]) -> String {
    let (mut lines, mut bottom) = (String::new(), TOP);
    for row in rows {
        if let Row::Compared(row) = row {
            lines += &line(row, bottom + LINE_HEIGHT / 2.0);
            bottom += LINE_HEIGHT;
        }
    }
    let (height, axis) = (bottom + LINE_HEIGHT / 2.0, axis(bottom));
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' viewBox='0 0 {WIDTH} {height}' \
         font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#1f2328'>\n\
         <title>Each ratio against its target, on a logarithmic axis</title>\n\
         <rect width='{WIDTH}' height='{height}' rx='6' fill='#fff'/>\n{axis}{lines}</svg>\n"
    )
}
