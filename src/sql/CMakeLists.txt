find_package(ICU REQUIRED COMPONENTS i18n)
esker_layer(sql PUBLIC esker_plan PRIVATE ICU::i18n)
