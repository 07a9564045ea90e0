#pragma once

#include <cstdint>
#include <string>

namespace esker {

/// Randomness for names, ids and backoff. Safe to call from any thread, and after a fork.
uint64_t RandomBits();

/// A version 4 UUID in its usual 36 characters.
std::string RandomUuid();

/// Makes everything above repeatable from here on. For simulations only: two processes with one
/// seed would pick the same file names.
void SeedRandomness(uint64_t seed);

}  // namespace esker
