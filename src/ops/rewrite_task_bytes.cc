#include <cstring>
#include <stdexcept>
#include <tuple>
#include <type_traits>

#include "base/version.h"
#include "ops/rewrite_task.h"
#include "ops/table_layout.h"

namespace esker {
namespace {

// Each struct's members, by structured binding: one that gains a member no longer compiles here.
#define ESKER_MEMBERS(Struct, ...) \
  auto Members(Struct& value) {    \
    auto& [__VA_ARGS__] = value;   \
    return std::tie(__VA_ARGS__);  \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
ESKER_MEMBERS(Type, a, b, c, d)
ESKER_MEMBERS(Field, a, b, c, d, e, f, g, h, i, j)
ESKER_MEMBERS(Schema, a, b)
ESKER_MEMBERS(Transform, a, b, c)
ESKER_MEMBERS(PartitionField, a, b, c, d, e)
ESKER_MEMBERS(PartitionSpec, a, b)
ESKER_MEMBERS(SortField, a, b, c, d)
ESKER_MEMBERS(RowOrder, a, b)
ESKER_MEMBERS(Capabilities, a, b, c)
ESKER_MEMBERS(ColumnStats, a, b, c, d, e, f)
ESKER_MEMBERS(DeleteFile, a, b, c, d, e, f, g, h, i)
ESKER_MEMBERS(DataFile, a, b, c, d, e, f, g, h, i, j, k, l, m)
ESKER_MEMBERS(DerivedColumn, a, b, c, d, e)
ESKER_MEMBERS(Compression, a, b)
ESKER_MEMBERS(FileOptions, a, b, c, d, e, f, g)
ESKER_MEMBERS(LayoutJob, a, b, c, d, e, f, g, h)
ESKER_MEMBERS(RewriteTask, a, b, c, d, e, f, g, h)
// NOLINTEND(bugprone-macro-parentheses)

/// Writes or reads by one description, so that the two cannot drift apart. Reading throws.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view input) : input_(input), reading_(true) {}

  std::string Take() && { return std::move(output_); }

  template <typename T>
  void Visit(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      Raw(reinterpret_cast<char*>(&value), sizeof(T));
    } else {
      std::apply([&](auto&... members) { (Visit(members), ...); }, Members(value));
    }
  }

  void Visit(std::monostate& /*null*/) {}

  void Visit(std::string& text) {
    text.resize(Count(text.size()));
    Raw(text.data(), text.size());
  }

  template <typename T>
  void Visit(std::vector<T>& items) {
    items.resize(Count(items.size()));
    for (T& item : items) Visit(item);
  }

  template <typename T>
  void Visit(std::optional<T>& value) {
    if (Count(value ? 1 : 0) == 0) return;
    Visit(reading_ ? value.emplace() : *value);
  }

  void Visit(std::shared_ptr<const DeleteFile>& file) {
    DeleteFile copy = reading_ ? DeleteFile() : *file;
    Visit(copy);
    if (reading_) file = std::make_shared<const DeleteFile>(std::move(copy));
  }

  void Visit(Value& value) {
    static const std::array<Value, std::variant_size_v<Value>> kEmpty = {
        Value(), false, int64_t{}, double{}, Int128{}, std::string()};
    auto index = static_cast<uint8_t>(value.index());
    Visit(index);
    if (reading_) value = kEmpty.at(index);
    std::visit([&](auto& held) { Visit(held); }, value);
  }

 private:
  size_t Count(size_t count) {
    Visit(count);
    if (reading_ && count > input_.size()) throw std::length_error("it is cut short");
    return count;
  }

  void Raw(char* bytes, size_t size) {
    if (!reading_) {
      output_.append(bytes, size);
    } else if (input_.copy(bytes, size) == size) {
      input_.remove_prefix(size);
    } else {
      throw std::length_error("it is cut short");
    }
  }

  std::string output_;
  std::string_view input_;
  bool reading_ = false;
};

template <typename T>
std::string Serialise(T value) {
  Archive archive;
  std::string version(Version());
  archive.Visit(version);
  archive.Visit(value);
  return std::move(archive).Take();
}

template <typename T>
Result<T> Parse(std::string_view bytes) {
  return Catching(ErrorKind::kCorrupt, "a rewrite task", [&]() -> Result<T> {
    Archive archive(bytes);
    std::string version;
    archive.Visit(version);
    if (version != Version()) {
      return Fail(ErrorKind::kUnsupported, "a task of Esker {} reached Esker {}", version,
                  Version());
    }
    T value;
    archive.Visit(value);
    return value;
  });
}

}  // namespace

std::string SerialiseTask(const RewriteTask& task) { return Serialise(task); }

Result<std::string> RunSerialisedTask(Context& context, std::string_view task) {
  const auto parsed = ESKER_TRY(Parse<RewriteTask>(task));
  return Serialise(ESKER_TRY(RunTask(parsed, MakeEngineEnv(context, context.env().store))));
}

Result<std::vector<DataFile>> ParseTaskResult(std::string_view result) {
  return Parse<std::vector<DataFile>>(result);
}

}  // namespace esker
