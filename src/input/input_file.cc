#include "input/input_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>

#include "base/text.h"
#include "store/path.h"
#include "store/posix_file.h"

namespace esker::input {
namespace {

/// Only a symbolic link to a parent leads deeper.
constexpr int kMaxFolderDepth = 32;

class Spool final : public ObjectReader {
 public:
  explicit Spool(PosixFile file) : file_(std::move(file)) {}

  Result<void> Fill(int source, const std::string& name) {
    std::string buffer(256 * kKiB, '\0');
    while (true) {
      const ssize_t got = ::read(source, buffer.data(), buffer.size());
      if (got == 0) return {};
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return FailFromErrno(errno, "read", name);
      ESKER_TRY(file_.WriteAt(size_, {buffer.data(), static_cast<size_t>(got)}));
      size_ += got;
    }
  }

  [[nodiscard]] int64_t size() const override { return size_; }
  Result<void> ReadAt(int64_t offset, std::span<char> out) override {
    return file_.ReadAt(offset, out);
  }

 private:
  PosixFile file_;
  int64_t size_ = 0;
};

Result<InputFile> Spooled(int source, const std::string& name) {
  const char* folder = std::getenv("TMPDIR");
  std::string path = JoinPath(folder != nullptr && *folder != 0 ? folder : "/tmp", "esker-XXXXXX");
  const int created = ::mkstemp(path.data());
  if (created < 0) return FailFromErrno(errno, "create", path);
  auto file = PosixFile::Open(path, O_RDWR);
  ::unlink(path.c_str());
  ::close(created);
  auto spool = std::make_shared<Spool>(ESKER_TRY(std::move(file)));
  ESKER_TRY(spool->Fill(source, name));
  return InputFile{name, spool->size(), [spool](int64_t) { return spool; }};
}

InputFile Stored(const std::shared_ptr<Store>& store, const ObjectInfo& object) {
  return {object.path, object.bytes,
          [store, path = object.path](int64_t bytes) { return store->Open(path, bytes); }};
}

void AddFolderValues(InputFile& file, std::string_view root) {
  const std::string_view below = std::string_view(file.name).substr(root.size());
  for (const std::string_view folder : SplitText(below.substr(0, below.rfind('/') + 1), '/')) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    std::string value = PercentDecode(folder.substr(equals + 1));
    if (value == "__HIVE_DEFAULT_PARTITION__" || value == "NULL") value.clear();
    file.folder_values.emplace_back(PercentDecode(folder.substr(0, equals)), std::move(value));
  }
}

bool IsHidden(const ObjectInfo& entry) {
  const std::string_view name = FileName(entry.path);
  return name.starts_with('.') ||
         (name.starts_with('_') && !(entry.is_folder && name.contains('=')));
}

/// A level at a time, since a recursive listing would pass over linked folders.
Result<std::vector<ObjectInfo>> ListVisible(Store& store, ThreadPool& pool,
                                            const std::string& root) {
  std::vector<ObjectInfo> files;
  std::vector<std::string> folders = {root};
  for (int depth = 0; !folders.empty(); ++depth) {
    if (depth > kMaxFolderDepth) {
      return Fail(ErrorKind::kLimitExceeded, "{} has folders more than {} levels deep", root,
                  kMaxFolderDepth);
    }
    std::vector<std::vector<ObjectInfo>> listings(folders.size());
    ESKER_TRY(pool.ForEach(folders.size(), [&](size_t i) -> Result<void> {
      listings[i] = ESKER_TRY(store.List(folders[i], {}));
      return {};
    }));
    folders.clear();
    for (ObjectInfo& entry : std::views::join(listings)) {
      if (FileName(entry.path) == "_delta_log" || entry.path.ends_with(".metadata.json")) {
        return Fail(ErrorKind::kInvalidInput,
                    "{} holds a table ({}), whose files are not all live; name the table itself",
                    root, entry.path);
      }
      if (IsHidden(entry)) continue;
      if (entry.is_folder) {
        folders.push_back(std::move(entry.path));
      } else {
        files.push_back(std::move(entry));
      }
    }
  }
  std::ranges::sort(files, {}, &ObjectInfo::path);
  return files;
}

Result<void> AddFolder(const std::shared_ptr<Store>& store, ThreadPool& pool,
                       const std::string& folder, Notes& notes, std::vector<InputFile>& files) {
  const size_t before = files.size();
  std::vector<std::string> skipped;
  for (const ObjectInfo& object : ESKER_TRY(ListVisible(*store, pool, folder))) {
    if (FileName(object.path).contains('.') && !FormatOfName(object.path)) {
      skipped.push_back(object.path);
      continue;
    }
    files.push_back(Stored(store, object));
    AddFolderValues(files.back(), folder);
  }
  if (files.size() == before) {
    return Fail(ErrorKind::kNotFound,
                "{} is neither a file nor a folder with Parquet, CSV, JSON Lines or Arrow files",
                folder);
  }
  if (!skipped.empty()) {
    notes.Add(
        std::format("skipped {} file(s) whose ending is not that of an input format, such "
                    "as {}; name a file itself to read it",
                    skipped.size(), skipped.front()));
  }
  return {};
}

}  // namespace

std::optional<InputFormat> FormatOfName(std::string_view name) {
  using enum InputFormat;
  static constexpr std::array<std::pair<std::string_view, InputFormat>, 13> kEndings = {
      {{"parquet", kParquet},
       {"parq", kParquet},
       {"pq", kParquet},
       {"csv", kCsv},
       {"tsv", kCsv},
       {"psv", kCsv},
       {"jsonl", kJsonLines},
       {"ndjson", kJsonLines},
       {"json", kJsonLines},
       {"arrow", kArrow},
       {"arrows", kArrow},
       {"feather", kArrow},
       {"ipc", kArrow}}};
  const std::string lower = Lower(FileName(name));
  auto parts = SplitText(lower, '.');
  if (parts.back() == "gz" || parts.back() == "zst" || parts.back() == "zstd") parts.pop_back();
  for (const auto& [ending, format] : kEndings) {
    if (parts.size() > 1 && parts.back() == ending) return format;
  }
  return std::nullopt;
}

Result<std::vector<InputFile>> FindInputFiles(const std::shared_ptr<Store>& store, ThreadPool& pool,
                                              const std::vector<std::string>& locations,
                                              Notes& notes) {
  std::vector<InputFile> files;
  for (const std::string& location : locations) {
    if (std::error_code unknown; location == "-") {
      files.push_back(ESKER_TRY(Spooled(STDIN_FILENO, "standard input")));
    } else if (std::filesystem::is_fifo(location, unknown)) {
      const PosixFile pipe = ESKER_TRY(PosixFile::Open(location, O_RDONLY));
      files.push_back(ESKER_TRY(Spooled(pipe.descriptor(), location)));
    } else {
      const std::string path = ESKER_TRY(ResolveLocation(location));
      const auto object = store->Stat(path);
      if (object) {
        files.push_back(Stored(store, *object));
      } else if (object.error().kind == ErrorKind::kNotFound) {
        ESKER_TRY(AddFolder(store, pool, path, notes, files));
      } else {
        return std::unexpected(object.error());
      }
    }
  }
  return files;
}

}  // namespace esker::input
