import assert from "node:assert/strict";
import { test } from "node:test";
import { readCsv } from "nestling/io";
import { failure, plain } from "./helpers.mjs";

const CLEAN = "city,temp,count\nOslo,-1.5,1200\nLima,,3\nPune,31.25,7\n";
const TENSOR = { dtype: "f64", shape: [3, 2], data: [-1.5, 1200, NaN, 3, 31.25, 7] };
const numbers = (text, options) => [...readCsv(text, options).tensor.data];

test("gives names, columns and the tensor", () => {
  const { names, columns, tensor } = readCsv(CLEAN);
  assert.deepEqual(names, ["city", "temp", "count"]);
  assert.deepEqual(columns, [["Oslo", "Lima", "Pune"], Float64Array.of(-1.5, NaN, 31.25), Float64Array.of(1200, 3, 7)]);
  assert.deepEqual(plain(tensor), TENSOR);
});

const european = CLEAN.replaceAll(",", ";").replaceAll(".", ",");
const SAVED_AS = {
  bytes: Buffer.from(CLEAN),
  "a byte-order mark and CRLF": Buffer.from(`\ufeff${CLEAN.replaceAll("\n", "\r\n")}`),
  "CR alone": CLEAN.replaceAll("\n", "\r"),
  "no last line end": CLEAN.trimEnd(),
  semicolons: CLEAN.replaceAll(",", ";"),
  tabs: CLEAN.replaceAll(",", "\t"),
  "decimal commas": european,
  "decimal commas and tabs": european.replaceAll(";", "\t"),
  "quoted decimal commas": CLEAN.replace(/-?\d+\.\d+/g, (number) => `"${number.replace(".", ",")}"`),
  "grouped digits": CLEAN.replace("1200", '"1,200"'),
  "European grouped digits": european.replace("1200", "1.200"),
  "quotes everywhere": CLEAN.replace(/[^,\n]+/g, '"$&"'),
  "spaces after commas": CLEAN.replaceAll(",", ", "),
  "padded quotes after spaces": CLEAN.replace(/,([^,\n]*)/g, ', " $1 "'),
  "blank rows": `\n${CLEAN.replace("Lima", "\n,,\n  \nLima")}\n\n`,
  "a quoted blank line": CLEAN.replace("Lima", '""\nLima'),
  "a title": `Weather\n${CLEAN}`,
  "titles with commas": `Weather, March\nSource: stations, satellites, ships, buoys\n\n${CLEAN}`,
  "a title as wide as the table": `Weather, March, 2024\n\n${CLEAN}`,
  "a padded title": `Weather,,\n,,\n${CLEAN}`,
  "many lines of title": `a\nb\nc\nd\ne\nf\n${CLEAN}`,
  "a title over semicolons": `Wetter, März\n${european}`,
  "Excel's sep line": `sep=;\n${european}`,
  "a delimiter after each row": CLEAN.replaceAll("\n", ",\n"),
  "a delimiter after each row of data": CLEAN.replace(/(\d)\n/g, "$1,\n"),
  "an empty first column": CLEAN.replace(/^(?=.)/gm, ","),
  "a database's null": CLEAN.replace(",,", ",\\N,"),
  "comments above": `# Exported: 2024-01-19\n# by a, b, c\n${CLEAN}`,
  "details above": `Report,Weather\nRows,3\n\n${CLEAN}`,
  "names of groups above": `Place,Values,\n${CLEAN}`,
  "titles with commas over semicolons": `Wetter, März\nQuelle: Oslo, Lima\n${european}`,
  "spaces between quoted text": '"city" "temp" "count"\n"Oslo" -1.5 1200\n"Lima" NA 3\n"Pune" 31.25 7\n',
  NA: CLEAN.replace(",,", ",NA,"),
  "#N/A": CLEAN.replace(",,", ",#N/A,"),
  "full-width digits": CLEAN.replace("1200", "１２００"),
  "a true minus sign": CLEAN.replace("-", "−"),
};
for (const [form, file] of Object.entries(SAVED_AS)) {
  test(`the same table with ${form}`, () => {
    const { names, tensor } = readCsv(file);
    assert.deepEqual([names, plain(tensor)], [["city", "temp", "count"], TENSOR]);
  });
}

/** In these files a slash stands for a line end. */
const lines = (text) => `${text.replaceAll(" / ", "\n")}\n`;

/** The names, with `-` for those that the file does not give, and the rows of the tensor. */
function read(text, options) {
  const { names, tensor } = readCsv(lines(text), options);
  const [height, width] = tensor.shape;
  const rows = Array.from({ length: height }, (_, row) => tensor.data.slice(row * width, (row + 1) * width).join(" "));
  return `${names.join(" ").replace(/column\d+/g, "-")}: ${rows.join(" / ")}`;
}

const CLEAR = {
  "a first row that is like the others is data": {
    "1,2 / 3,4": "- -: 1 2 / 3 4",
    "1, / 3,4": "- -: 1 NaN / 3 4",
    "0,1,2 / 3,4,5": "- - -: 0 1 2 / 3 4 5",
    "0 / 1 / 1": "-: 0 / 1 / 1",
    "1,5;2,5 / 3,5;4": "- -: 1.5 2.5 / 3.5 4",
    "5.1,3.5,red / 4.9,3.0,red / 6.2,2.9,blue": "- - -: 5.1 3.5 / 4.9 3 / 6.2 2.9",
    ",3.5,red / 4.9,3.0,red": "- - -: NaN 3.5 / 4.9 3",
    "ann,30 / bob,25": "- -: 30 / 25",
    "a,1,2,3 / b,4,5,6": "- - - -: 1 2 3 / 4 5 6",
    "2024-01-01,5,NA / 2024-01-02,6,7": "- - -: 5 NaN / 6 7",
    "ann,1990,2020 / bob,1985,2021": "- - -: 1990 2020 / 1985 2021",
    "5.1,3.5,red": "- - -: 5.1 3.5",
    "nan,nan / 1,2": "- -: NaN NaN / 1 2",
    "Title / 1,2,3 / 4,5,6": "- - -: 1 2 3 / 4 5 6",
  },
  "a first row that names the others is a header": {
    "a,b": "a b: ",
    " id | v / ----+----- /   1 | 2.5": "id v: 1 2.5",
    ",2021,2022 / north,1,2 / south,3,4": "- 2021 2022: 1 2 / 3 4",
    "Title,, / name,2023,2024 / a,1,2": "name 2023 2024: 1 2",
    "id,0,1 / 7,2.5,3": "id 0 1: 7 2.5 3",
    "#,# of items / 1,5": "# # of items: 1 5",
    '"# a",b / 1,5': "# a b: 1 5",
    "# of items,price / 1,5": "# of items price: 1 5",
    "a,b /  / x,y / z,w": "a b:  / ",
    "a,b /  / x,NA /  / z,1 /  / w,2": "a b: NaN / 1 / 2",
  },
  "the unnamed index of pandas and R is no data": {
    ",a,b / 0,1.5,2.5 / 1,4.5,5.5": "- a b: 1.5 2.5 / 4.5 5.5",
    ",0,1 / 0,5,3 / 1,2,8": "- 0 1: 5 3 / 2 8",
    ",0 / 3,1.5 / 7,2.5": "- 0: 1.5 / 2.5",
    ",,a / 0,0,5 / 0,1,6": "- - a: 5 / 6",
    ",Unnamed: 0,a / 0,0,5 / 1,1,6": "- Unnamed: 0 a: 5 / 6",
    ",name / 0,ann / 1,bob": "- name:  / ",
    '"","a" / "1",5 / "2",6': "- a: 5 / 6",
    '"a" "b" / "1" 5 6 / "2" 7 8': "- a b: 5 6 / 7 8",
    '"a","b" / "1",5,6 / "2",7,8': "- a b: 5 6 / 7 8",
  },
  "the header shows the delimiter": {
    "id,scores / 1,3;4;5 / 2,6;7;8": "id scores: 1 / 2",
    "id,tags,n / 1,3|4|5|6,7 / 2,6|7|8|9,8": "id tags n: 1 7 / 2 8",
    "name,scores / a,3;4;5 / b,6;7;8": "name scores:  / ",
    "Preis (EUR, netto);n / 1,5;2 / 2,5;3": "Preis (EUR, netto) n: 1.5 2 / 2.5 3",
    "a;b / 1,5;2,5 / 3,5;4,5": "a b: 1.5 2.5 / 3.5 4.5",
    "id\tlist / 1\t1,2,3,4 / 2\t5,6,7,8": "id list: 1 / 2",
    "date / 31 Jan 2024 / 1 Feb 2024": "date:  / ",
  },
  "missing last cells are blanks": {
    "a,b,c / 1,2 / 3,4,5": "a b c: 1 2 NaN / 3 4 5",
    "a,b,c / 1 / 2,3 / 4,5 / 6,7,8 / 9,1": "a b c: 1 NaN NaN / 2 3 NaN / 4 5 NaN / 6 7 8 / 9 1 NaN",
    "a;b;c / 1,5;2 / 2,5 / 3,5;4;5": "a b c: 1.5 2 NaN / 2.5 NaN NaN / 3.5 4 5",
    "1,2,3 / 4,5 / 6,7,8": "- - -: 1 2 3 / 4 5 NaN / 6 7 8",
  },
  "numpy.savetxt's files are read": {
    "1.000000000000000000e+00 -2.500000000000000000e+00 / nan inf": "- -: 1 -2.5 / NaN Infinity",
    "# a b / 1 2 / 3 4": "a b: 1 2 / 3 4",
    "# a,b / 1.5 2 / 3 4": "a b: 1.5 2 / 3 4",
    "# a, b / 1.5,2 / 3,4": "a b: 1.5 2 / 3 4",
    "# a b / 100 200 / 300 400": "a b: 100 200 / 300 400",
    "# a b c / 0 1 2 / 1.5 2.5 3.5": "a b c: 0 1 2 / 1.5 2.5 3.5",
    "# run 5, of 2024 / # x / 1 / 2 / # the end": "x: 1 / 2",
    "# some results of mine /    1.5   20 /   13.5    4": "- -: 1.5 20 / 13.5 4",
    "k,v / a,1 / # a remark / # 2,5 / b,3": "k v: 1 / 5 / 3",
    "a b / 1,5 2,5 / 3,5 4,5": "a b: 1.5 2.5 / 3.5 4.5",
  },
};
for (const [rule, files] of Object.entries(CLEAR)) {
  test(rule, () => {
    for (const [file, expected] of Object.entries(files)) assert.equal(read(file), expected, file);
  });
}

test("an index is kept as strings", () => assert.deepEqual(readCsv(",a\n3,5\n7,6").columns[0], ["3", "7"]));

const QUESTIONS = [
  ["0,1,2 / 1.5,2.5,3.5", 1, "header", [true, "0 1 2: 1.5 2.5 3.5"], [false, "- - -: 0 1 2 / 1.5 2.5 3.5"]],
  ["0,1 / 5,3", 1, "header", [true, "0 1: 5 3"], [false, "- -: 0 1 / 5 3"]],
  ["0 / 1.5 / 2.0", 1, "header", [true, "0: 1.5 / 2"], [false, "-: 0 / 1.5 / 2"]],
  ["2023,2024 / 3,4", 1, "header", [true, "2023 2024: 3 4"], [false, "- -: 2023 2024 / 3 4"]],
  ["land,2024 / a,4", 1, "header", [true, "land 2024: 4"], [false, "- -: 2024 / 4"]],
  ["nm,400,402,404 / a,7,1,5", 1, "header", [true, "nm 400 402 404: 7 1 5"], [false, "- - - -: 400 402 404 / 7 1 5"]],
  ["0,1 / a,2.5 / b,3", 1, "header", [true, "0 1: 2.5 / 3"], [false, "- -: 1 / 2.5 / 3"]],
  ["site,1,2 / n,10,20", 1, "header", [true, "site 1 2: 10 20"], [false, "- - -: 1 2 / 10 20"]],
  ["id,a;b / 1,3;4", 1, "delimiter", [",", "id a;b: 1"], [";", "id,a b: 1.3 4"]],
  ["name, / bob,1", 1, "header", [true, "name -: 1"], [false, "- -: NaN / 1"]],
  [",5,3 / 1,2,3", 1, "header", [true, "- 5 3: 2 3"], [false, "- - -: NaN 5 3 / 1 2 3"]],
  ["red / blue / red", 1, "header", [true, "red:  / "], [false, "-:  /  / "]],
  ["k,v,w / a,1,2 /  / Rows,1", 4, "footer", [1, "k v w: 1 2"], [0, "k v w: 1 2 / 1 NaN"]],
  ["bob,, / ann,1,2.5", 1, "skip", [1, "- - -: 1 2.5"]],
  ["x / 1 /  / 3", 3, "blank", ["keep", "x: 1 / NaN / 3"], ["skip", "x: 1 / 3"]],
  ["x /  / 1 / 3", 2, "blank", ["keep", "x: NaN / 1 / 3"], ["skip", "x: 1 / 3"]],
  ["a,b / 1,2 / , /  / 3,4", 3, "blank", ["keep", "a b: 1 2 / NaN NaN / 3 4"], ["skip", "a b: 1 2 / 3 4"]],
  ["1,3;4 / 2,6;7", 1, "delimiter", [",", "- -: 1 / 2"], [";", "- -: 1.3 4 / 2.6 7"]],
  ["1,5 / 2 / 2,25", 1, "delimiter", [";", "-: 1.5 / 2 / 2.25"], [",", "- -: 1 5 / 2 NaN / 2 25"]],
  ["100 200 / 300 400", 1, "delimiter", [";", "-: 100200 / 300400"], [" ", "- -: 100 200 / 300 400"]],
  ["k|v / a|1 / (1 row)", 3, "footer", [1, "k v: 1"], [0, "k v: 1 / NaN"]],
  ["k,v / a,1 / , / Source: me, / and you,", 4, "footer", [2, "k v: 1"], [0, "k v: 1 / NaN / NaN"]],
];
test("where two readings make sense, the error gives the option for each", () => {
  for (const [file, line, option, ...readings] of QUESTIONS) {
    for (const [value, expected] of readings) {
      const pattern = new RegExp(`line ${line} .*may be[^]*option ${option} .*to ${JSON.stringify(value)} `);
      assert.throws(() => read(file), failure("input", pattern), file);
      assert.equal(read(file, { [option]: value }), expected, file);
    }
  }
});

test("text stays as it is", () => {
  const { columns } = readCsv('code,note,n\nNA,"a, ""b""\nc",1\nDE,x;y,2\n');
  assert.deepEqual(columns.slice(0, 2), [
    ["NA", "DE"],
    ['a, "b"\nc', "x;y"],
  ]);
  assert.deepEqual(numbers("tags,n\na;b,1\nc;d,2"), [1, 2]);
});

test("one column", () => {
  assert.deepEqual(numbers('x\n1\n""\n3\n\n'), [1, NaN, 3]);
  assert.deepEqual(numbers("Title\n\nx\n1\n2"), [1, 2]);
  assert.deepEqual(numbers("x\ninf\n-1e3\n.5"), [Infinity, -1000, 0.5]);
});

const AMBIGUOUS = [
  ["a;b\n1.234;5\n", /line 2 .*"1.234".*"a" may be 1234 or 1.234/, { decimal: "." }, [1.234, 5]],
  ['a,b\n7,"1,234"\n', /line 2 .*may be 1234 or 1.234/, { decimal: "," }, [7, 1.234]],
  ["price\n1,5\n2,25\n", /line 2 .*"1,5" may be one number/, { delimiter: ";" }, [1.5, 2.25]],
  ["1O,2\n3,4\n", /line 1 .*"1O,2" may be a header, or a row of data/, { header: true }, [3, 4]],
  ["1,2\n3,4,5\n", /line 2 .*3 cells, but line 1 has 2/, { header: false }, [1, 2, NaN, 3, 4, 5]],
  ["2,3,x\n1,2,3,4\n", /line 2 .*4 cells[\s\S]*skip to 1 /, { skip: 1 }, [1, 2, 3, 4]],
  ["a,b,c\n1,2,3\n4,5", /line 3 .*"4,5" may be cut short/, { footer: 0 }, [1, 2, 3, 4, 5, NaN]],
  ["a,b\n1,2\n3,4O\n5,6\n", /line 3 .*"4O" in the column "b" is no number/, { text: ["b"] }, [1, 3, 5]],
  ["a,b\n1,5%\n2,6%\n", /line 2 .*"5%".*formatted/, { text: ["b"] }, [1, 2]],
  ["id,b\n9007199254740993,1\n", /line 2 .*more digits/, { text: ["id"] }, [1]],
  ["k,v\na,1\nb,2\nTotal,3\n", /line 4 .*"Total,3" may be a row of totals/, { footer: 1 }, [1, 2]],
  ["note\nx\n1\n2\n", /line 2 .*"x"[\s\S]*skip to 1 /, { skip: 1 }, [1, 2]],
  ["made\nby\nx\n1\n2\n3\n", /line 2 [\s\S]*skip to 2 /, { skip: 2 }, [1, 2, 3]],
  ["a,b\n-,-\n1,2\n", /line 2 .*dashes may be missing values, or part of/, { header: true }, [NaN, NaN, 1, 2]],
  [Buffer.from("é,b\n1,2", "latin1"), /not text in the encoding utf-8/, { encoding: "windows-1252" }, [1, 2]],
  [Buffer.from("a,b\n1,2", "utf16le"), /zero byte/, { encoding: "utf-16" }, [1, 2]],
];
test("an ambiguous file names its cause, and an option settles it", () => {
  for (const [file, pattern, options, expected] of AMBIGUOUS) {
    assert.throws(() => readCsv(file), failure("input", pattern));
    assert.deepEqual(numbers(file, options), expected);
  }
});

test("a broken file names the line", () => {
  const broken = [
    ["", /empty/],
    ['a,b\n"x\ny",1\nz', /line 4 .*"z" may be a note/],
    ["a,b\n1,2\n3,4,5\n6,7", /line 3 .*3 cells/],
    ["a,b\n1,2,3\n4,5,6", /line 2 .*3 cells, but line 1 has 2/],
    ["a b c\n1.5     3\n4.5 5.5 6\n", /line 2 .*2 cells, but line 1 has 3/],
    ['a,b\n1,2\n3,"4', /line 3 .*not closed/],
    ["a;b\n1.5;1\n2,5;2", /line 3 .*"2,5".*does not have the decimal mark "."/],
  ];
  for (const [file, pattern] of broken) assert.throws(() => readCsv(file), failure("input", pattern));
  assert.throws(() => readCsv(Buffer.from(CLEAN), { encoding: "morse" }), failure("input", /option encoding must be/));
  assert.throws(
    () => readCsv(`${"a,".repeat(9999)}a\n${"1\n".repeat(9999)}`),
    failure("limit", /rows lack over 2\^24/),
  );
  assert.throws(() => readCsv(CLEAN, { headers: true }), failure("input", /no option "headers"/));
  assert.throws(() => readCsv(CLEAN, { text: ["town"] }), failure("input", /no column "town"/));
});
