// The input is two bytes of row count and a deletion vector. It is read inline, in a sound frame as
// in a Puffin file, and as a file that may be framed in any way.

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "engine/read/positions.h"
#include "harness.h"

namespace esker::fuzz {
namespace {

std::string BigEndian(uint64_t word) {
  const auto bytes = std::bit_cast<std::array<char, 4>>(std::byteswap(static_cast<uint32_t>(word)));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

void Fuzz(std::string_view input) {
  if (input.size() < 2) return;
  const int64_t rows = static_cast<uint8_t>(input[0]) + (256 * static_cast<uint8_t>(input[1]));
  const std::string body(input.substr(2));
  MemoryStore store;
  const auto inlined = Positions::ReadVector(store, {.rows = rows, .inline_vector = body});

  const uint64_t crc = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  Must(store.Replace("/framed", "PFA1" + BigEndian(body.size()) + body + BigEndian(crc)));
  const auto framed = Positions::ReadVector(
      store, {.path = "/framed", .rows = rows, .offset = 4, .vector_bytes = std::ssize(body)});
  Require(framed.has_value() == inlined.has_value(), "a frame makes no difference");

  Must(store.Replace("/raw", body));
  const auto offset = static_cast<int8_t>(input[0]);
  const auto bytes = static_cast<int8_t>(input[1]);
  std::ignore =
      Positions::ReadVector(store, {.path = "/raw", .offset = offset, .vector_bytes = bytes});

  if (!inlined) return;
  std::vector<uint8_t> mask(4096, 1);
  inlined->Clear(0, mask);
  const int64_t cleared = std::ranges::count(mask, 0);
  Require(inlined->FitsIn(std::ssize(mask)) ? cleared == rows : cleared < rows,
          "it deletes as many rows as it says");
}

}  // namespace esker::fuzz
