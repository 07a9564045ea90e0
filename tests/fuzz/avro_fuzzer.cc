// The first byte says what the rest is: a manifest list, or a manifest of data or of deletes, with
// or without partitions.

#include <array>

#include "iceberg/iceberg.h"
#include "iceberg_files.h"

namespace esker::fuzz {
namespace {

constexpr std::string_view kMetadata = R"({
  "format-version": 3, "table-uuid": "u", "location": "s3://fuzz/t", "last-updated-ms": 1,
  "last-sequence-number": 2, "last-column-id": 3, "next-row-id": 0, "current-schema-id": 0,
  "schemas": [{"type": "struct", "schema-id": 0, "fields": [
    {"id": 1, "name": "id", "type": "long", "required": false},
    {"id": 2, "name": "time", "type": "timestamptz", "required": false},
    {"id": 3, "name": "user", "type": "string", "required": false}]}],
  "default-spec-id": 1,
  "partition-specs": [{"spec-id": 0, "fields": []}, {"spec-id": 1, "fields": [
    {"source-id": 2, "field-id": 1000, "name": "time_day", "transform": "day"},
    {"source-id": 3, "field-id": 1001, "name": "user", "transform": "identity"}]}],
  "current-snapshot-id": 1,
  "snapshots": [{"snapshot-id": 1, "sequence-number": 2, "timestamp-ms": 1,
                 "manifest-list": "s3://fuzz/t/metadata/list.avro"}]})";

const std::string kInputPath = kLocation + "/metadata/input.avro";

/// A table that lacks only the input, which belongs at `path`.
struct Role {
  explicit Role(int number) : path(number == 0 ? kListPath : kInputPath) {
    Store& store = *sandbox.env.store;
    Must(store.Replace(kMetadataPath, kMetadata));
    WriteManifests(store, {{.path = kInputPath,
                            .spec_id = number % 2,
                            .holds_deletes = number > 2,
                            .sequence = 2,
                            .snapshot_id = 1,
                            .added_files = 1,
                            .first_row_id = 0}});
    table = Must(iceberg::Open(sandbox.env, kLocation));
    filter = Must(
        ParsePredicate("id > 3 or time > '2026-04-01' or user = 'b'", table->info().shape.schema));
  }

  Sandbox sandbox;
  std::string path;
  TablePtr table;
  Predicate filter;
};

}  // namespace

void Fuzz(std::string_view input) {
  static std::array<Role, 5> roles{Role(0), Role(1), Role(2), Role(3), Role(4)};
  if (input.empty()) return;
  const Role& role = roles[static_cast<uint8_t>(input[0]) % roles.size()];
  Must(role.sandbox.env.store->Replace(role.path, input.substr(1)));
  const auto listing = role.table->ListFiles({role.filter});
  // The pool turns what is thrown into this kind, and the store here never fails.
  if (!listing) Require(listing.error().kind != ErrorKind::kUnavailable, listing.error().message);
}

}  // namespace esker::fuzz
