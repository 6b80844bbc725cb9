//! What the numbers of Google's product taxonomy stand for, in its version of 2021-09-21.

/// The numbers that mean one built-in category.
#[rustfmt::skip]
const CATEGORIES: [(&str, &[u32]); 12] = [
    ("tops", &[212, 3455, 5410]),
    ("bottoms", &[204, 207, 1581, 2331, 3188, 3729, 3951, 5344, 5378, 5379, 5408, 5514, 5552, 5674, 6228, 6229, 6914, 7003,
                  7236, 7281]),
    ("dresses", &[2271, 5182, 5250, 5329, 5330, 5424, 5441, 6031, 7132, 8149]),
    ("outerwear", &[203, 1831, 2396, 5425, 5461, 5598, 5673, 5677, 5678, 6006]),
    ("suits", &[1516, 1580, 1594, 5183]),
    ("shoes", &[187, 5387]),
    ("bags", &[100, 101, 103, 104, 106, 549, 2668, 3032, 5608, 6169, 6551]),
    ("jewellery", &[188, 189, 190, 191, 192, 193, 194, 196, 197, 200, 201, 6463]),
    ("accessories", &[168, 169, 170, 171, 173, 176, 177, 178, 179, 180, 209, 215, 1483, 1662, 1786, 2020, 4358, 5207, 5423,
                      5623, 5624, 5625, 5914, 5939, 5941, 5942, 6238, 7054, 7230, 502988, 543586, 543644, 543645, 543646,
                      543673, 543674]),
    ("swimwear", &[211, 5409]),
    ("underwear", &[214, 1578, 1772, 1807, 2562, 2745, 2963, 5327, 5621, 5834]),
    ("nightwear", &[208, 2302, 2580, 5412, 5513]),
];
/// Those for clothing of several categories. Shops often give one of these to all that they sell.
const BROAD: [u32; 14] = [166, 167, 182, 184, 213, 1604, 2306, 5181, 5322, 5388, 5411, 5622, 5713, 7313];
const FOR_BABIES: [u32; 17] =
    [182, 5408, 5409, 5410, 5411, 5412, 5422, 5423, 5424, 5425, 5549, 5621, 5622, 5623, 5624, 5625, 5626];

pub fn category(number: u32) -> Option<&'static str> {
    CATEGORIES.iter().find(|(_, numbers)| numbers.contains(&number)).map(|(category, _)| *category)
}

pub fn is_broad(number: u32) -> bool {
    BROAD.contains(&number)
}

pub fn is_for_babies(number: u32) -> bool {
    FOR_BABIES.contains(&number)
}
