<Units more="names.xml"><Unit code="EA">each</Unit><Unit code="KG">kilogram</Unit></Units>
