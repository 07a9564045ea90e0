#pragma once

#include <functional>
#include <utility>

#include "engine/split.h"

namespace esker {

/// Passes each batch of `split` through `map` as it is read, perhaps on several threads at once.
inline void MapBatches(Split& split, std::function<Result<BatchPtr>(const BatchPtr&)> map) {
  split.open = [open = std::move(split.open), map = std::move(map)]() -> Result<BatchStream> {
    BatchStream next = ESKER_TRY(open());
    return [next = std::move(next), map]() -> Result<BatchPtr> {
      const BatchPtr batch = ESKER_TRY(next());
      return batch ? map(batch) : batch;
    };
  };
}

}  // namespace esker
