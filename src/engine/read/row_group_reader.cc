#include "engine/read/row_group_reader.h"

#include <arrow/api.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/size_statistics.h>

#include "engine/read/arrow_import.h"
#include "engine/read/flat_column.h"
#include "store/arrow_file.h"
#include "store/arrow_result.h"
#include "table/arrow_schema.h"

namespace esker {
namespace {

constexpr int64_t kMaxBatchRows = 128 * 1024;

/// Rows read to learn how wide they are, where the footer does not say.
constexpr int64_t kTrialBatchRows = 256;

/// A dictionary counts against the memory limit once for each batch.
constexpr int64_t kMaxDictionaryBytes = kBatchBytes / 4;

int64_t DictionaryStoredBytes(const parquet::ColumnChunkMetaData& chunk) {
  if (!chunk.has_dictionary_page() || chunk.dictionary_page_offset() <= 0) return 0;
  return std::max<int64_t>(chunk.data_page_offset() - chunk.dictionary_page_offset(), 0);
}

ByteRange ChunkRange(const parquet::ColumnChunkMetaData& chunk) {
  return {chunk.data_page_offset() - DictionaryStoredBytes(chunk), chunk.total_compressed_size()};
}

bool IsDictionaryEncoding(parquet::Encoding::type encoding) {
  return encoding == parquet::Encoding::RLE_DICTIONARY ||
         encoding == parquet::Encoding::PLAIN_DICTIONARY;
}

/// The bytes that a chunk's strings hold, if its writer recorded them.
std::optional<int64_t> StringBytes(const parquet::ColumnChunkMetaData& chunk) {
  const auto sizes = chunk.size_statistics();
  return sizes ? sizes->unencoded_byte_array_data_bytes : std::nullopt;
}

/// Whether every page indexes a dictionary that is small beside the values that it stands for.
bool WorthKeepingDictionary(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t stored = DictionaryStoredBytes(chunk);
  if (stored == 0) return false;
  for (const parquet::PageEncodingStats& pages : chunk.encoding_stats()) {
    if (pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
        !IsDictionaryEncoding(pages.encoding)) {
      return false;
    }
  }
  // Pages of indices hardly compress, so what they leave of the decompressed chunk is dictionary.
  const double dictionary = static_cast<double>(chunk.total_uncompressed_size()) -
                            static_cast<double>(chunk.total_compressed_size()) + stored;
  const double offsets = 4.0 * chunk.num_values();
  // Strings of unknown size could expand to any multiple of their dictionary.
  const std::optional<int64_t> strings = StringBytes(chunk);
  return dictionary <= kMaxDictionaryBytes &&
         (!strings || dictionary <= offsets + (*strings / 4.0));
}

/// What a row group's chosen chunks take once decoded.
struct DecodedSize {
  double bytes = 0;
  bool known = true;

  void Add(const parquet::ColumnChunkMetaData& chunk, const parquet::ColumnDescriptor& column,
           bool as_dictionary) {
    const auto values = static_cast<double>(chunk.num_values());
    if (chunk.type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
      bytes += values * column.type_length();
    } else if (chunk.type() != parquet::Type::BYTE_ARRAY) {
      bytes += values * parquet::GetTypeByteSize(chunk.type());
    } else if (as_dictionary) {
      bytes += 4 * values;
    } else {
      const auto strings = StringBytes(chunk);
      bytes += (4 * values) + strings.value_or(chunk.total_uncompressed_size());
      known &= strings || std::ranges::none_of(chunk.encodings(), IsDictionaryEncoding);
    }
  }
};

int64_t BatchRows(double row_bytes) {
  return std::clamp<int64_t>(kBatchBytes / std::max(row_bytes, 1.0), 1, kMaxBatchRows);
}

/// Arrow's reader knows how to get round the faults in these writers' page headers.
bool MisdescribesPages(const parquet::ApplicationVersion& writer) {
  return writer.VersionLt(parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION()) ||
         writer.VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
}

/// Reads each column with a FlatColumn if it can, and the others with Arrow.
class Cursor {
 public:
  Cursor(RowGroupSource source, AllowedLoss allowed_loss)
      : source_(std::move(source)),
        allowed_loss_(allowed_loss),
        flat_(source_.columns.size()),
        rows_left_(source_.footer->RowGroup(source_.index)->num_rows()) {}

  [[nodiscard]] const std::string& path() const { return source_.path; }

  Result<void> Start() {
    if (!source_.object) return {};
    const auto group = source_.footer->RowGroup(source_.index);
    const int64_t read_bytes =
        std::clamp<int64_t>(4 * kMiB / std::ssize(flat_), 16 * kKiB, 128 * kKiB);
    parquet::ArrowReaderProperties properties = ArrayProperties();
    std::vector<int> other_leaves;
    std::vector<ByteRange> ranges;
    DecodedSize size;
    for (size_t i = 0; i < flat_.size(); ++i) {
      const RowGroupSource::Column& column = source_.columns[i];
      const TypeId type = column.field.type.id;
      for (const int leaf : column.leaves) {
        const auto chunk = group->ColumnChunk(leaf);
        const parquet::ColumnDescriptor& described = *source_.footer->schema()->Column(leaf);
        const bool as_dictionary =
            (type == TypeId::kString || type == TypeId::kBinary) && WorthKeepingDictionary(*chunk);
        size.Add(*chunk, described, as_dictionary);
        ranges.push_back(ESKER_TRY(Checked(ChunkRange(*chunk))));
        if (MisdescribesPages(source_.footer->writer_version()) ||
            !FlatColumn::CanRead(*chunk, described, *column.stored_type)) {
          properties.set_read_dictionary(leaf, as_dictionary);
          other_leaves.push_back(leaf);
          continue;
        }
        flat_[i] = FlatColumn::Make({source_.object, ranges.back(), chunk->compression(),
                                     described.max_definition_level() > 0, read_bytes,
                                     std::format("{}: column '{}'", path(), column.field.name)},
                                    column.stored_type, rows_left_, as_dictionary);
      }
    }
    row_bytes_ = size.bytes / rows_left_;
    batch_rows_ = std::min(BatchRows(row_bytes_), size.known ? kMaxBatchRows : kTrialBatchRows);
    source_.object->WillRead(ranges);
    if (std::ranges::contains(flat_, nullptr, &std::unique_ptr<FlatColumn>::get)) {
      ESKER_TRY(StartOthers(other_leaves, std::move(properties), read_bytes));
    }
    source_.object.reset();
    return {};
  }

  Result<BatchPtr> Next() {
    if (rows_left_ == 0) return nullptr;
    int64_t rows = std::min(rows_left_, batch_rows_);
    BatchPtr others;
    if (others_) {
      others = ESKER_TRY(NextOthers());
      rows = others->num_rows();
    }
    arrow::ArrayVector columns;
    int other = 0;
    for (const auto& flat : flat_) {
      columns.push_back(flat ? ESKER_TRY(flat->Read(rows)) : others->column(other++));
    }
    rows_left_ -= rows;
    ResizeAfter(columns, rows);
    if (rows_left_ == 0) {
      flat_.clear();
      others_.reset();
      arrow_file_.reset();
    }
    return At(path(), Import(std::move(columns), rows));
  }

 private:
  [[nodiscard]] Result<ByteRange> Checked(ByteRange range) const {
    if (range.offset >= 0 && range.offset <= source_.object->size() - range.length) return range;
    return Fail(ErrorKind::kCorrupt, "{}: the footer puts a column outside the file", path());
  }

  Result<void> StartOthers(const std::vector<int>& leaves,
                           parquet::ArrowReaderProperties properties, int64_t read_bytes) {
    parquet::ReaderProperties paging;
    paging.set_page_checksum_verification(true);
    paging.enable_buffered_stream();
    paging.set_buffer_size(read_bytes);
    properties.set_batch_size(batch_rows_);
    auto pages =
        parquet::ParquetFileReader::Open(AsArrowFile(source_.object), paging, source_.footer);
    arrow_file_ =
        ESKER_TRY(FromArrow(parquet::arrow::FileReader::Make(arrow::default_memory_pool(),
                                                             std::move(pages), properties),
                            ErrorKind::kCorrupt, path()));
    others_ = ESKER_TRY(FromArrow(arrow_file_->GetRecordBatchReader({source_.index}, leaves),
                                  ErrorKind::kCorrupt, path()));
    if (others_->schema()->num_fields() !=
        std::ranges::count(flat_, nullptr, &std::unique_ptr<FlatColumn>::get)) {
      return Fail(ErrorKind::kUnsupported, "{} has a column that holds no values", path());
    }
    return {};
  }

  Result<BatchPtr> NextOthers() {
    arrow_file_->set_batch_size(batch_rows_);
    BatchPtr batch = ESKER_TRY(FromArrow(others_->Next(), ErrorKind::kCorrupt, path()));
    if (batch == nullptr || batch->num_rows() > rows_left_) {
      return Fail(ErrorKind::kCorrupt, "{} holds {} rows than its footer says", path(),
                  batch ? "more" : "fewer");
    }
    ESKER_TRY(FromArrow(batch->Validate(), ErrorKind::kCorrupt, path()));
    return batch;
  }

  void ResizeAfter(const arrow::ArrayVector& columns, int64_t rows) {
    double bytes = 0;
    for (const auto& column : columns) {
      bytes += column->data()->dictionary ? 4 * rows : arrow::util::TotalBufferSize(*column);
    }
    batch_rows_ = BatchRows(std::max(row_bytes_, bytes / std::max<int64_t>(rows, 1)));
  }

  Result<BatchPtr> Import(arrow::ArrayVector columns, int64_t rows) const {
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Field& field = source_.columns[i].field;
      columns[i] = ESKER_TRY(ImportColumn(columns[i], field, allowed_loss_));
      fields.push_back(arrow::field(field.name, columns[i]->type(), field.nullable));
    }
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
  }

  RowGroupSource source_;
  AllowedLoss allowed_loss_;
  std::vector<std::unique_ptr<FlatColumn>> flat_;  ///< Null where Arrow reads the column.
  std::unique_ptr<parquet::arrow::FileReader> arrow_file_;
  std::unique_ptr<arrow::RecordBatchReader> others_;
  int64_t rows_left_;
  int64_t batch_rows_ = kMaxBatchRows;
  double row_bytes_ = 0;  ///< The footer's estimate.
};

}  // namespace

parquet::ArrowReaderProperties ArrayProperties() {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return properties;
}

Result<BatchStream> ReadRowGroup(RowGroupSource source, AllowedLoss allowed_loss) {
  const auto cursor = std::make_shared<Cursor>(std::move(source), allowed_loss);
  ESKER_TRY(CatchingParquet(ErrorKind::kCorrupt, cursor->path(), [&] { return cursor->Start(); }));
  return [cursor] {
    return CatchingParquet(ErrorKind::kCorrupt, cursor->path(), [&] { return cursor->Next(); });
  };
}

}  // namespace esker
