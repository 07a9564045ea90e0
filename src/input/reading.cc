#include "input/reading.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace esker::input {

const Reading* Reading::Find(std::string_view child) const {
  const auto found = std::ranges::find_if(
      children, [&](const Reading& own) { return EqualsIgnoringCase(own.name, child); });
  return found == children.end() ? nullptr : &*found;
}

Field Reading::ToField() const {
  Field field{.name = name, .type = type, .nullable = nullable};
  for (const Reading& child : children) field.children.push_back(child.ToField());
  return field;
}

Reading ReadingOf(const Field& field) {
  Reading reading{.name = field.name, .type = field.type};
  for (const Field& child : field.children) {
    reading.children.push_back(ReadingOf(child));
    reading.children.back().nullable = child.nullable;
  }
  return reading;
}

void Notes::Add(std::string note) {
  constexpr size_t kMostNotes = 50;
  const std::scoped_lock lock(mutex_);
  if (notes_.size() < kMostNotes) notes_.insert(std::move(note));
}

void Notes::Clear() {
  const std::scoped_lock lock(mutex_);
  notes_.clear();
}

std::vector<std::string> Notes::All() const {
  const std::scoped_lock lock(mutex_);
  return {notes_.begin(), notes_.end()};
}

bool IsNullWord(std::string_view text) {
  static constexpr std::array<std::string_view, 8> kWords = {"",     "na",   "n/a", "#n/a",
                                                             "null", "none", "nat", "\\n"};
  text = Trim(text);
  return std::ranges::any_of(kWords, [&](auto word) { return EqualsIgnoringCase(word, text); });
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMostBytes = 60;
  std::string out = "'";
  for (const char byte : text) {
    const auto code = static_cast<uint8_t>(byte);
    if (out.size() > kMostBytes && (code & 0xC0) != 0x80) return out + "...'";
    out += code < ' ' ? std::format("\\x{:02x}", code) : std::string(1, byte);
  }
  return out + "'";
}

}  // namespace esker::input
