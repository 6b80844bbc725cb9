//! The words for colours, in the main European languages.

use std::collections::HashSet;
use std::sync::LazyLock;

const WORDS: &str = "\
    black white grey gray red blue green yellow orange pink purple brown beige navy khaki cream ivory ecru olive \
    burgundy camel tan taupe sand gold silver charcoal indigo lilac coral mint teal turquoise rust sage cognac nude \
    schwarz weiß weiss grau rot blau grün gelb rosa lila braun dunkelblau hellblau anthrazit oliv creme \
    noir noire blanc blanche gris grise rouge bleu bleue vert verte jaune rose violet marron brun marine écru kaki \
    bordeaux doré argent crème \
    negro negra blanco blanca rojo roja azul verde amarillo naranja morado marrón marino crudo celeste \
    nero nera bianco bianca grigio rosso rossa blu azzurro giallo arancione viola marrone \
    zwart wit grijs rood blauw groen geel roze paars bruin \
    preto preta branco branca cinza cinzento vermelho amarelo castanho \
    czarny czarna biały biała szary czerwony niebieski zielony żółty różowy brązowy beżowy granatowy \
    svart vit grå röd blå grön gul sort hvid rød grøn";

static COLOURS: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());

/// The `word` is in lower case.
pub fn is_colour(word: &str) -> bool {
    COLOURS.contains(word)
}

/// Whether the `words` are the name of a colour, such as "light blue".
pub fn name_a_colour(words: &[String]) -> bool {
    words.len() <= 3 && words.iter().any(|word| is_colour(word))
}
