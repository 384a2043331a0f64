//! CSV as people save it.

use itertools::Itertools;

use crate::support::Ucp;

#[test]
fn ordinary_forms_give_the_same_table() {
    let forms: [(&[u8], &str); 9] = [
        ("id,name,total\n1,Zoë,1234.5\n2,\"a,b\",\n".as_bytes(), ""),
        ("\u{feff}id;name;total\r\n\r\n1;Zoë;1.234,5\r\n;;\r\n2;a,b;\r\n".as_bytes(), ""),
        ("id\tname\ttotal\t\r1\tZoë\t\"1,234.50\"\t\r2\ta,b\t\t".as_bytes(), ""),
        ("sep=|\nid | name | total\n 1|Zoë| 1234,5\n2|a,b| \n".as_bytes(), ""),
        ("id, name, total\n1, Zoë, 1234.5\n2,\"a,b\", \n".as_bytes(), ""),
        (b"id,name,total\n1,Zo\xeb,1234.5\n2,\"a,b\",NA\n", "--encoding latin1 --null NA"),
        ("Orders\n\nid,name,total\n1,Zoë,1234.5\n2,\"a,b\",\n".as_bytes(), "--skip-lines 2"),
        ("1,Zoë,1234.5\n2,\"a,b\",\n".as_bytes(), "--names id,name,total"),
        ("\"id\",\"name\",\"total\"\n\"1\",\"Zoë\",\"1234.5\"\n\"2\",\"a,b\",\"\"".as_bytes(), ""),
    ];
    for (bytes, flags) in forms {
        let ucp = Ucp::new();
        ucp.file("a.csv", bytes).run(&format!("write ./t --input a.csv {flags}"));
        let form = String::from_utf8_lossy(bytes);
        assert_eq!(ucp.columns("./t"), "id bigint, name string, total double", "{form}");
        assert_eq!(ucp.rows("./t"), ["1,Zoë,1234.5", "2,\"a,b\","], "{form}");
    }
}

#[test]
fn a_row_of_nulls_is_kept_or_reported() {
    for text in
        ["a\n1\n\n3\n\n", "\r\na\r\n1\r\n\r\n3\r\n\r\n", "a\r\r1\r\r3", "a,b\n\n,\n1,\n3,\n,\n\n"]
    {
        let ucp = Ucp::new();
        let (_, warning) = ucp.file("a.csv", text).ending(0, "write ./t --input a.csv");
        assert!(warning.contains("passed over 2 rows"), "{text:?}: {warning}");
        assert_eq!(ucp.rows("./t --columns a"), ["1", "3"], "{text:?}");
        ucp.run("write ./kept --input a.csv --keep-empty-rows");
        assert_eq!(ucp.rows("./kept --columns a"), ["", "", "1", "3"], "{text:?}");
    }
}

#[test]
fn the_whole_file_decides_a_new_table() {
    let usual =
        "1,1,1,true,2024-03-01,2024-03-01 10:00,01/02/2024,1,192.168.100.200\n".repeat(2000);
    let last = "007,1.5,12345678901234567890.12,FALSE,1 Mar 2024,2024-03-01T10:00:00+01:00,13/02/2024,+4420,192.168.100.201";
    let ucp = Ucp::with_table(&format!("code,x,big,ok,day,at,due,phone,ip\n{usual}{last}\n"));
    assert_eq!(
        ucp.columns("./t"),
        "code string, x double, big decimal(38,2), ok boolean, day date, at timestamp, due date, phone string, ip string"
    );
    let rows = ucp.rows("./t --columns code,big,due");
    assert_eq!(rows[..2], ["007,12345678901234567890.12,2024-02-13", "1,1.00,2024-02-01"]);
}

#[test]
fn an_existing_table_decides_the_types_and_nothing_is_rounded() {
    let ucp = Ucp::new();
    ucp.run("create ./t --schema \"code string, n smallint, d decimal(38,18), day date\"");
    ucp.file(
        "a.csv",
        "DAY,D,N,Code\n2024-03-01 00:00,12345678901234567890.123456789012345678,007,1.10\n",
    );
    ucp.run("write ./t --input a.csv");
    for (column, row) in [
        ("n", "x,32768,1,"),
        ("n", "x,1.5,1,"),
        ("n", "x,1.2E+3,1,"),
        ("d", "x,1,0.1234567890123456789,"),
        ("d", "x,1,$5,"),
        ("day", "x,1,1,2024-02-30"),
        ("day", "x,1,1,2024-03-01 10:00"),
        ("day", "x,1,1,01/02/24"),
    ] {
        ucp.file("b.csv", format!("code,n,d,day\r\n\"a\r\nb\",1,1,\r\n\r\n{row}\r\n"));
        ucp.refuses(
            1,
            "write ./t --input b.csv",
            &[&format!("b.csv, line 5, column \"{column}\"")],
        );
    }
    assert_eq!(ucp.rows("./t"), ["1.10,7,12345678901234567890.123456789012345678,2024-03-01"]);
}

#[test]
fn what_is_ambiguous_names_the_line_and_the_flag() {
    let cases: [(&[u8], &str, &str); 13] = [
        (b"id,day\n1,03/03/2024\n2,01/02/2024\n", "line 3", "--date-order"),
        (b"id,n\n1,\"1,234\"\n", "line 2", "--decimal-comma"),
        (b"id;n\n1;1.234\n", "line 2", "--decimal-point"),
        (b"Orders\nid;n\n1;2\n", "line 1", "--skip-lines 1"),
        (b"Orders,,\nid,n,m\n1,2,3\n", "line 2", "--skip-lines"),
        (b"1,a\n2,b\n", "line 1", "--names"),
        (b"id,v\n1,a\n2,\xe9\n", "line 3", "--encoding"),
        (b"name;price, net\na;1,5\n", "line 1", "--delimiter"),
        (b"id,v\n1,a\n2\n", "line 3", "1 cells"),
        (b"id,v\n1,\"a\n2,b\n", "line 2", "not closed"),
        (b"id,v\n1,a\nid,v\n2,b\n", "line 3", "repeated"),
        (b"id, v\n1, \"a\"\n", "line 2", "opening quote"),
        (b"id,ID\n1,2\n", "line 1", "two columns"),
    ];
    let ucp = Ucp::new();
    for (bytes, line, remedy) in cases {
        ucp.file("a.csv", bytes).refuses(1, "write ./t --input a.csv", &[line, remedy]);
    }
    ucp.file("a.csv", "day;n\n01/02/2024;1.234\n");
    ucp.run("write ./t --input a.csv --date-order mdy --decimal-comma");
    assert_eq!(ucp.rows("./t"), ["2024-01-02,1234"]);
}

#[test]
fn a_word_that_makes_text_of_numbers_is_warned_of() {
    let ucp = Ucp::new();
    ucp.file("a.csv", "mass,n\nkg,1\n2,2\n3,NA\n");
    let (_, warnings) = ucp.ending(0, "write ./t --input a.csv");
    assert!(
        warnings.contains("line 2: \"kg\"") && warnings.contains("line 4: \"NA\""),
        "{warnings}"
    );
}

#[test]
fn an_empty_string_is_not_a_null() {
    let ucp = Ucp::with_table("id,v\n1,\"\"\n2,\n");
    assert_eq!(ucp.rows("./t --where \"v is null\""), ["2,"]);
    assert_eq!(ucp.rows("./t --where \"v = ''\""), ["1,\"\""]);
}

#[test]
fn too_many_new_columns_are_refused() {
    let ucp = Ucp::new();
    let header = (0..10_001).map(|number| format!("c{number}")).join(",");
    ucp.file("a.csv", header);
    ucp.refuses(1, "write ./t --input a.csv", &["a.csv", "over 10,000", "ucp create"]);
}

#[test]
fn a_first_row_of_many_megabytes_is_read_whole() {
    let ucp = Ucp::new();
    ucp.file("a.csv", format!("{};1\nb;2\n", "€".repeat(1_500_000)));
    ucp.run("write ./t --input a.csv --names text,n");
    let lengths = ucp.run("sql \"select n, length(text) as len from t order by n\" --table t=./t");
    assert_eq!(lengths, "n,len\n1,1500000\n2,1\n");
}

#[test]
fn another_encoding_is_decoded_exactly_to_its_last_byte() {
    let ucp = Ucp::new();
    let text = format!("\u{feff}v\n{}", "é😀€\n".repeat(40_000));
    let bytes = text.encode_utf16().flat_map(u16::to_be_bytes).collect_vec();
    ucp.file("a.csv", &bytes).run("write ./t --input a.csv --encoding utf-16");
    assert_eq!(ucp.rows("./t"), vec!["é😀€"; 40_000]);
    ucp.file("cut.csv", &bytes[..bytes.len() - 1]);
    let words = ["cut.csv is not in UTF-16", "--encoding"];
    ucp.refuses(1, "write ./t --input cut.csv --encoding utf-16", &words);
}
