//! Spark's two calendars: the proleptic Gregorian, and a legacy one that is Julian for old dates.

use chrono::NaiveDate;

/// The key in a Parquet footer by which Spark tells the file's calendar.
pub const VERSION_KEY: &str = "org.apache.spark.version";
/// From this version on, dates and times are all Gregorian unless the footer says otherwise.
/// Our files carry it: without one, Spark 3 refuses an old date or shifts it.
pub const GREGORIAN_VERSION: &str = "3.1.0";

/// 1582-10-15, from when the calendars agree, in days since the epoch.
pub const FIRST_PLAIN_DAY: i32 = -141_427;
/// 1900-01-01, from when Spark's two readings of a time zone agree too, in microseconds.
pub const FIRST_PLAIN_MICROS: i64 = -2_208_988_800_000_000;

/// The day that has, in the Gregorian calendar, the year, month and day that `day` has in the
/// Julian. A 29 February that only the Julian has becomes 1 March, as in Spark.
pub fn julian_to_gregorian(day: i32) -> i32 {
    if day >= FIRST_PLAIN_DAY {
        return day;
    }
    // Counted from 1 March of the Julian year 0, so that a leap day ends its year.
    let days = i64::from(day) + 719_470;
    let year = (4 * days + 3).div_euclid(1461);
    let day_of_year = days - (1461 * year).div_euclid(4);
    let march = NaiveDate::from_ymd_opt(year as i32, 3, 1);
    march.map_or(day, |march| march.to_epoch_days() + day_of_year as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_days_keep_their_year_month_and_day() {
        let day = |text: &str| text.parse::<NaiveDate>().unwrap().to_epoch_days();
        // The Julian 4 October 1582 was the day before the Gregorian 15 October.
        assert_eq!(julian_to_gregorian(day("1582-10-14")), day("1582-10-04"));
        assert_eq!(julian_to_gregorian(day("1582-10-15")), day("1582-10-15"));
        assert_eq!(julian_to_gregorian(day("1000-01-06")), day("1000-01-01"));
        assert_eq!(julian_to_gregorian(day("0000-12-30")), day("0001-01-01"));
    }
}
