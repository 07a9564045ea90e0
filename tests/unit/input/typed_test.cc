#include <arrow/ipc/writer.h>

#include "read_input.h"

namespace esker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(InputTest, FilesOfAFolderAreUnitedAndKeepWhatTheirFoldersSay) {
  Put("/d/month=01/day=2024-01-05/a.parquet",
      ParquetBytes(*TableOf({{"n", JsonArray(arrow::int32(), "[1]")}})));
  Put("/d/month=02/day=__HIVE_DEFAULT_PARTITION__/b.parquet",
      ParquetBytes(*TableOf(
          {{"s", JsonArray(arrow::utf8(), R"(["x"])")}, {"N", JsonArray(arrow::int64(), "[2]")}})));
  Put("/d/month=03/c.csv", "s,n\n007,3\n");
  Put("/d/month=a%2Fb/d.jsonl", R"({"n":4})");
  for (const char* name : {"_SUCCESS", ".a.parquet.crc", "_tmp/x.csv", "README.md"}) {
    Put(std::string("/d/") + name, "junk");
  }
  EXPECT_THAT(Must(Read("/d")),
              ElementsAre("n long: 1|2|3|4", "month string: 01|02|03|a/b",
                          "day date: 2024-01-05|null", "s string: null|x|007|null"));
  EXPECT_THAT(Warnings(), HasSubstr("README.md"));
  const Split second = Must(input_->Splits())[1];
  EXPECT_EQ(std::ranges::find(second.stats, 1, &ColumnStats::field_id)->lower, Value(int64_t{2}));

  Put("/d/z.parquet", ParquetBytes(*TableOf({{"s", JsonArray(arrow::int32(), "[1]")}})));
  EXPECT_TRUE(FailsWith(Read("/d"), ErrorKind::kSchemaMismatch, "/d/z.parquet"));
  Put("/d/t/_delta_log/0.json", "{}");
  EXPECT_TRUE(FailsWith(Read("/d"), ErrorKind::kInvalidInput, "holds a table"));
  EXPECT_TRUE(FailsWith(Read("/none"), ErrorKind::kNotFound, "/none"));
}

TEST_F(InputTest, TypedColumnsTakeDeclaredTypesExactlyOrNotAtAll) {
  Put("/a.parquet",
      ParquetBytes(*TableOf({{"t", JsonArray(arrow::int64(), "[1706713445000, null]")},
                             {"n", JsonArray(arrow::int64(), "[1, 5000000000]")},
                             {"f", JsonArray(arrow::float32(), "[0.5, 1]")},
                             {"b", JsonArray(arrow::binary(), R"(["x", "y"])")}})));
  options_.time_column = "t";
  options_.declared = {Column("n", "string"), Column("f", "double", false), Column("b", "string")};
  EXPECT_THAT(Must(Read("/a.parquet")),
              ElementsAre("t timestamptz: 2024-01-31T15:04:05Z|null", "n string: 1|5000000000",
                          "f double: 0.5|1", "b string: x|y"));
  options_.declared = {Column("n", "int")};
  EXPECT_TRUE(
      FailsWith(Read("/a.parquet"), ErrorKind::kInvalidInput, "/a.parquet, row 2: '5000000000'"));
}

TEST_F(InputTest, ArrowFilesAndStreamsAreConvertedAlike) {
  const auto table = TableOf(
      {{"d", JsonArray(arrow::dictionary(arrow::int8(), arrow::large_utf8()), R"(["a", null])")},
       {"s", JsonArray(arrow::timestamp(arrow::TimeUnit::SECOND), "[1, 2]")},
       {"h", JsonArray(arrow::float16(), "[0.5, 2]")},
       {"v", JsonArray(arrow::utf8_view(), R"(["x", "y"])")}});
  const Lines expected = {"d string: a|null",
                          "s timestamp: 1970-01-01T00:00:01|1970-01-01T00:00:02", "h float: 0.5|2",
                          "v string: x|y"};
  for (const bool as_file : {true, false}) {
    const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
    const auto writer = (as_file ? arrow::ipc::MakeFileWriter(sink, table->schema())
                                 : arrow::ipc::MakeStreamWriter(sink, table->schema()))
                            .ValueOrDie();
    ASSERT_TRUE(writer->WriteTable(*table).ok() && writer->Close().ok());
    Put("/unnamed", sink->Finish().ValueOrDie()->ToString());
    EXPECT_EQ(Must(Read("/unnamed")), expected);
  }
  input_ = Must(OpenInput(std::make_shared<arrow::TableBatchReader>(table), options_));
  EXPECT_EQ(Must(ReadOpened()), expected);
  EXPECT_TRUE(FailsWith(input_->Splits(), ErrorKind::kInvalidInput, "twice"));
}

}  // namespace
}  // namespace esker
