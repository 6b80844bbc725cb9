//! The ways that a currency is written beside an amount.

/// ISO 4217, with some that have lately been withdrawn.
const CODES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD \
    CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD \
    HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD \
    MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON \
    RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD \
    UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG";
/// Abbreviations that are in common use, though they are not ISO codes.
const CUSTOMARY: &str = "EURO FT KD KR KČ LEI NIS R RM RMB RP RS SR TL ZŁ";
const WITH_THREE_DECIMALS: &str = "BHD IQD JOD KWD LYD OMR TND";
const SYMBOLS: &str = "$€£¥₹₩₺₪₽₫₴฿₱";

fn is_among(list: &str, name: &str) -> bool {
    let name = name.trim().to_uppercase();
    list.split(' ').any(|known| known == name)
}

/// Whether `text` is nothing, or a currency such as `EUR`, `€`, `kr` or `US$`.
pub fn is_currency_or_empty(text: &str) -> bool {
    let is_symbol = |c| SYMBOLS.contains(c);
    text.split_whitespace().all(|word| match word.strip_suffix(is_symbol) {
        Some(country) => country.len() <= 3 && country.bytes().all(|byte| byte.is_ascii_uppercase()),
        // `GBp` is pence.
        None => (is_among(CODES, word) && word != "GBp") || is_customary(word),
    })
}

pub fn is_code(code: &str) -> bool {
    is_among(CODES, code)
}

pub fn is_customary(abbreviation: &str) -> bool {
    is_among(CUSTOMARY, abbreviation)
}

pub fn has_three_decimals(code: &str) -> bool {
    is_among(WITH_THREE_DECIMALS, code)
}
