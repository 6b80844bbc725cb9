//! Draws garments as a shop would photograph them: flat, on a pale backdrop.

use image::RgbaImage;
use tiny_skia::{Color, FillRule, LineJoin, Mask, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, Transform};

const SIZE: u32 = 300;

type Line = &'static [(i8, i8)];

/// A garment's shape on a grid from -50 to 50. A `mirrored` one gives its right half only.
#[derive(Clone, Copy)]
pub struct Shape {
    outline: Line,
    /// Seams, straps and soles.
    details: &'static [Line],
    mirrored: bool,
}

const fn symmetric(outline: Line, details: &'static [Line]) -> Shape {
    Shape { outline, details, mirrored: true }
}

pub const T_SHIRT: Shape = symmetric(
    &[(0, -27), (7, -29), (11, -35), (25, -31), (43, -12), (32, -2), (23, -11), (24, 36), (0, 37)],
    &[&[(25, -31), (23, -11)]],
);
pub const JUMPER: Shape = symmetric(
    &[(0, -33), (7, -35), (10, -39), (26, -33), (36, -10), (43, 32), (33, 34), (23, -8), (23, 35), (0, 35)],
    &[&[(0, 29), (23, 29)], &[(32, 28), (42, 26)]],
);
pub const TROUSERS: Shape = symmetric(
    &[(0, -44), (18, -44), (22, -22), (24, 45), (7, 45), (0, -14)],
    &[&[(0, -38), (19, -38)], &[(11, -38), (21, -27)], &[(0, -38), (0, -20)]],
);
pub const SKIRT: Shape = symmetric(
    &[(0, -30), (16, -30), (17, -23), (36, 28), (18, 32), (0, 33)],
    &[&[(0, -23), (17, -23)], &[(7, -23), (14, 32)]],
);
pub const DRESS: Shape = symmetric(
    &[(0, -32), (8, -45), (13, -45), (17, -28), (12, -11), (32, 42), (16, 46), (0, 47)],
    &[&[(0, -11), (12, -11)]],
);
pub const TOTE: Shape =
    symmetric(&[(0, -12), (30, -12), (26, 40), (0, 40)], &[&[(0, -42), (8, -39), (13, -28), (15, -4)]]);
pub const HANDBAG: Shape = symmetric(
    &[(0, -8), (30, -8), (38, 24), (33, 29), (0, 29)],
    &[&[(0, -28), (12, -24), (19, -8)], &[(0, 12), (33, 5)]],
);
pub const TRAINER: Shape = Shape {
    outline: &[(-42, -14), (-28, -8), (-16, -18), (12, 0), (36, 6), (44, 14), (44, 24), (-44, 24), (-45, 4)],
    details: &[&[(-44, 17), (44, 17)], &[(-9, -13), (-14, -6)], &[(-2, -9), (-7, -2)], &[(5, -4), (0, 3)]],
    mirrored: false,
};
pub const BOOT: Shape = Shape {
    outline: &[
        (-30, -42),
        (-2, -42),
        (-2, 4),
        (10, 18),
        (32, 26),
        (36, 38),
        (2, 38),
        (-14, 32),
        (-16, 42),
        (-30, 42),
        (-32, 16),
        (-27, 0),
    ],
    details: &[&[(-30, -35), (-2, -35)], &[(-31, 30), (-14, 32)]],
    mirrored: false,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Plain,
    Striped,
    Dotted,
}

impl Shape {
    fn outline(&self) -> Option<Path> {
        let left = self.outline.iter().rev().filter(|_| self.mirrored).map(|&(x, y)| (-x, y));
        let mut path = PathBuilder::new();
        trace(&mut path, self.outline.iter().copied().chain(left));
        path.close();
        path.finish()
    }

    fn details(&self) -> Option<Path> {
        let mut path = PathBuilder::new();
        for line in self.details {
            trace(&mut path, line.iter().copied());
            trace(&mut path, line.iter().filter(|_| self.mirrored).map(|&(x, y)| (-x, y)));
        }
        path.finish()
    }
}

fn trace(path: &mut PathBuilder, points: impl Iterator<Item = (i8, i8)>) {
    for (at, (x, y)) in points.enumerate() {
        if at == 0 { path.move_to(x.into(), y.into()) } else { path.line_to(x.into(), y.into()) }
    }
}

impl Pattern {
    fn marks(self) -> Option<Path> {
        let mut path = PathBuilder::new();
        for (row, y) in (-50..50).step_by(8).map(|y| y as f32).enumerate() {
            match self {
                Self::Plain => {}
                Self::Striped => path.push_rect(Rect::from_xywh(-50.0, y, 100.0, 2.5)?),
                Self::Dotted => {
                    (-50..55).step_by(10).for_each(|x| path.push_circle((x + row as i32 % 2 * 5) as f32, y, 1.8))
                }
            }
        }
        path.finish()
    }
}

fn paint([red, green, blue]: [u8; 3]) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, 255);
    paint
}

/// A photo of the garment, which fills `zoom` of the frame.
pub fn photo(shape: Shape, colour: [u8; 3], pattern: Pattern, zoom: f32) -> RgbaImage {
    let draw = || {
        let mut canvas = Pixmap::new(SIZE, SIZE)?;
        let middle = SIZE as f32 / 2.0;
        let scale = zoom * SIZE as f32 / 100.0;
        let place = Transform::from_row(scale, 0.0, 0.0, scale, middle, middle);
        let outline = shape.outline()?;
        canvas.fill(Color::from_rgba8(244, 243, 240, 255));
        canvas.fill_path(&outline, &paint(colour), FillRule::Winding, place, None);
        if let Some(marks) = pattern.marks() {
            let mut cloth = Mask::new(SIZE, SIZE)?;
            cloth.fill_path(&outline, FillRule::Winding, true, place);
            canvas.fill_path(&marks, &paint([250, 244, 228]), FillRule::Winding, place, Some(&cloth));
        }
        let thread = paint(colour.map(|channel| channel / 3 * 2));
        let stroke = Stroke { width: 1.2, line_join: LineJoin::Round, ..Stroke::default() };
        for seam in [outline, shape.details()?] {
            canvas.stroke_path(&seam, &thread, &stroke, place, None);
        }
        RgbaImage::from_raw(SIZE, SIZE, canvas.take())
    };
    draw().expect("every shape has an outline and details")
}
