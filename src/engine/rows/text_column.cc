#include "engine/rows/text_column.h"

#include <arrow/type.h>

namespace esker {

TextColumn::TextColumn(const Parts& parts, size_t rows) {
  size_t entries = 0;
  for (const arrow::ArrayData* array : parts) {
    Part& part = parts_.emplace_back();
    if (array->dictionary) {
      encoded_ = true;
      part.indices = array->GetValues<int32_t>(1);
      array = array->dictionary.get();
    }
    if (array->type->id() == arrow::Type::FIXED_SIZE_BINARY) {
      part.width = array->type->byte_width();
      part.bytes = array->GetValues<char>(1, array->offset * array->type->byte_width());
    } else {
      part.offsets = array->GetValues<int32_t>(1);
      part.bytes = array->GetValues<char>(2, 0);
    }
    if (part.bytes == nullptr) part.bytes = "";
    part.entries = array->length;
    part.first_id = entries;
    entries += part.entries;
  }
  if (encoded_ && entries <= rows / 2) Unite();
}

void TextColumn::Unite() {
  Interner<std::string_view> interner;
  for (const Part& part : parts_) {
    for (size_t entry = 0; entry < part.entries; ++entry) {
      ids_.push_back(interner.Intern(part.View(entry)));
    }
  }
  distinct_ = std::move(interner).TakeEntries();
  united_ = true;
}

Vector<std::string_view> TextColumn::Views(RowSpan rows) const {
  Vector<std::string_view> views(rows.size());
  std::string_view* out = views.data();
  for (const RowRef ref : rows) {
    const Part& part = parts_[ref.batch];
    *out++ = part.View(part.EntryOf(ref.row));
  }
  return views;
}

Dictionary<std::string_view> TextColumn::Encode(RowSpan rows) const {
  Dictionary<std::string_view> dictionary;
  dictionary.indices.resize(rows.size());
  uint32_t* out = dictionary.indices.data();
  if (!united_) {
    Interner<std::string_view> interner;
    for (const RowRef ref : rows) {
      const Part& part = parts_[ref.batch];
      *out++ = interner.Intern(part.View(part.EntryOf(ref.row)));
    }
    dictionary.entries = std::move(interner).TakeEntries();
    return dictionary;
  }
  // Separate passes, each with loads that do not wait for one another.
  for (const RowRef ref : rows) {
    const Part& part = parts_[ref.batch];
    *out++ = static_cast<uint32_t>(part.first_id + part.EntryOf(ref.row));
  }
  Vector<uint32_t> renumbered(distinct_.size(), 0);
  for (uint32_t& index : dictionary.indices) {
    index = ids_[index];
    renumbered[index] = 1;
  }
  dictionary.entries.resize(std::min(distinct_.size(), rows.size()) + 1);
  uint32_t used = 0;
  for (size_t id = 0; id < distinct_.size(); ++id) {
    dictionary.entries[used] = distinct_[id];
    used += std::exchange(renumbered[id], used);
  }
  dictionary.entries.resize(used);
  for (uint32_t& index : dictionary.indices) index = renumbered[index];
  return dictionary;
}

}  // namespace esker
